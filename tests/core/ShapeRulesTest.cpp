// The sweep shows that the rules accept what LiteRT accepts. These tests show what they refuse, and why.
#include <QTest>
#include <random>

#include "core/ops/BuiltinOptions.h"
#include "core/ops/OperatorTable.h"
#include "core/ops/shapes/Views.h"
#include "core/support/Error.h"
#include "core/support/Text.h"

using namespace passlens;

namespace {

using Integers = std::vector<std::int64_t>;

TensorRef shaped(Shape shape) { return {{ElementType::Float32, std::move(shape)}, true}; }

TensorRef values(const Integers& list) {
  return TensorRef::constantOf(makeTensor(ElementType::Int64, {std::ssize(list)}, list));
}

OpCall callOf(OpKind kind, std::vector<TensorRef> inputs, const std::vector<Attribute>& attributes = {},
              int outputs = 1) {
  OpCall call{.kind = kind, .attributes = defaultAttributes(kind), .inputs = std::move(inputs)};
  for (const auto& [name, value] : attributes) call.attributes = call.attributes.with(name, value);
  call.outputs.assign(outputs, shaped({kDynamic}));
  return call;
}

/// The shapes, "later" if only a run can tell, or the complaint.
QString outcome(const OpCall& call) try {
  const InferredShapes shapes = inferShapes(call);
  return shapes ? QString::fromStdString(join(*shapes, " ", shapeText)) : "later";
} catch (const InvalidInput& error) {
  return error.what();
}

}  // namespace

class ShapeRulesTest : public QObject {
  Q_OBJECT

private slots:
  void givesShapesOrNamesTheCause_data() {
    QTest::addColumn<QString>("actual");
    QTest::addColumn<QString>("expected");
    const auto row = [](const char* name, const OpCall& call, const char* expected) {
      QTest::newRow(name) << outcome(call) << expected;
    };
    using enum OpKind;
    constexpr std::int64_t kOne = 1;
    constexpr std::int64_t kTwo = 2;
    const std::vector<Attribute> strides{{"stride_h", kTwo}, {"stride_w", kOne}};
    const TensorRef image = shaped({1, 5, 5, 6});
    const TensorRef matrix = shaped({2, 3});

    row("broadcast", callOf(Add, {shaped({2, 1, 0}), shaped({3, 1})}), "[2,3,0]");
    row("no broadcast", callOf(Add, {matrix, shaped({2})}), "the shapes [2,3] and [2] do not broadcast");
    row("groups", callOf(Conv2D, {image, shaped({4, 3, 3, 3})}, strides), "[1,3,5,4]");
    row("uneven groups", callOf(Conv2D, {image, shaped({4, 3, 3, 2})}, strides),
        "4 output channels do not divide into 3 groups");
    row("short bias", callOf(Conv2D, {image, shaped({4, 3, 3, 6}), shaped({3})}, strides),
        "3 elements in the bias, where 4 are needed");
    row("transposed channels", callOf(TransposeConv, {values({1, 10, 5, 9}), shaped({4, 3, 3, 6}), image}, strides),
        "the output shape is given as [1,10,5,9], but the input and the filter make it [1,10,5,4]");
    row("ragged rows", callOf(FullyConnected, {matrix, shaped({5, 4})}),
        "6 input elements do not make rows of 4, which the weights take");
    row("repeated axes", callOf(Mean, {image, values({1, -3, 2})}), "[1,6]");
    row("missing axis", callOf(Mean, {image, values({4})}), "axis 4 is out of range for rank 4");
    row("open extent", callOf(Reshape, {matrix, values({-1, 1})}), "[6,1]");
    row("two open extents", callOf(Reshape, {matrix, values({-1, -1})}), "[2,3] cannot be reshaped to [?,?]");
    row("shape at run time", callOf(Reshape, {matrix, {{ElementType::Int32, {2}}, true}}), "later");
    row("data at run time", callOf(Where, {matrix}), "later");
    row("repeated in permutation", callOf(Transpose, {matrix, values({1, 1})}), "the permutation names axis 1 twice");
    row("slice past the end", callOf(Slice, {matrix, values({0, 2}), values({1, 2})}),
        "2 elements from index 2 do not lie in axis 1, whose extent is 3");
    row("huge stride", callOf(StridedSlice, {matrix, values({INT64_MAX}), values({INT64_MIN}), values({INT64_MIN})}),
        "[1,3]");
    row("uneven split", callOf(Split, {values({1}), matrix}, {{"num_splits", kTwo}}, 2),
        "2 parts with 2 elements in all do not make up an extent of 3");
    row("unlike parts", callOf(Concatenation, {matrix, shaped({2, 4})}),
        "[2,3] and [2,4] cannot be joined along axis 0");
    row("negative padding", callOf(Pad, {matrix, values({0, -1, 0, 0})}), "the padding -1 is negative");
    row("wide mirror", callOf(MirrorPad, {matrix, values({2, 0, 0, 0})}),
        "an extent of 2 is too small to mirror 2 elements");
    row("feature padding", callOf(PadF, {image}, {{"pads", Integers{1, 2, 3, 4}}}), "[1,8,12,6]");
    row("overflow", callOf(Tile, {matrix, values({1LL << 36, 1})}), "an extent of 68719476736 times 2 is too large");
    row("endless range", callOf(Range, {values({0}), values({5}), values({-1})}),
        "steps of -1 do not lead from 0 to 5");
    row("short state", callOf(RNN, {matrix, shaped({4, 3}), shaped({4, 4}), shaped({4}), shaped({1, 4})}),
        "4 elements in the hidden state, where 8 are needed");
  }

  void givesShapesOrNamesTheCause() {
    QFETCH(QString, actual);
    QFETCH(QString, expected);
    QCOMPARE(actual, expected);
  }

  void stridedSlicesStayInsideTheirInput() {
    std::mt19937 random(1);
    const auto list = [&](std::size_t count, int least, int most) {
      Integers drawn(count);
      for (std::int64_t& value : drawn) value = std::uniform_int_distribution(least, most)(random);
      return drawn;
    };
    int accepted = 0;
    for (int trial = 0; trial < 3000; ++trial) {
      const TensorRef input = shaped(list(random() % 5, 0, 4));
      const std::size_t entries = random() % 5;
      std::vector<Attribute> masks{{"offset", random() % 2 == 0}};
      for (const char* mask : {"begin_mask", "end_mask", "ellipsis_mask", "new_axis_mask", "shrink_axis_mask"}) {
        masks.push_back({mask, list(1, 0, 15)[0] & list(1, 0, 15)[0]});
      }
      const OpCall call = callOf(
          OpKind::StridedSlice,
          {input, values(list(entries, -6, 6)), values(list(entries, -6, 6)), values(list(entries, -3, 3))}, masks);
      if (!outcome(call).startsWith('[')) continue;
      const shapes::View view = shapes::viewsOf(call)[0];
      QVERIFY(Layout{view.layout}.fits(view.walk, input.count()));
      QVERIFY(elementCount(view.shape) <= input.count());
      ++accepted;
    }
    QVERIFY(accepted > 1000);
  }
};

QTEST_APPLESS_MAIN(ShapeRulesTest)
#include "ShapeRulesTest.moc"
