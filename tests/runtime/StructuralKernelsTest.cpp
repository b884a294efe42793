// What the sweep cannot show: types that LiteRT does not move, bad values, and laws that tie operators together.
#include <QTest>
#include <numeric>
#include <random>

#include "core/ops/BuiltinOptions.h"
#include "core/support/Error.h"
#include "core/tensor/TensorValues.h"
#include "runtime/Evaluate.h"
#include "runtime/RandomTensor.h"
#include "runtime/loops/ShortFixedPoint.h"
#include "tests/support/Backends.h"

using namespace passlens;
using namespace passlens::runtime;

namespace {

using Integers = std::vector<std::int64_t>;

Tensor list(const Integers& values) { return makeTensor(ElementType::Int64, {std::ssize(values)}, values); }

/// The result has the type of the first input.
Tensor moved(OpKind kind, const std::vector<Tensor>& inputs, const std::vector<Attribute>& attributes = {}) {
  OpCall call{.kind = kind, .attributes = defaultAttributes(kind), .outputs = {{inputs[0], true}}};
  std::ranges::transform(inputs, std::back_inserter(call.inputs), TensorRef::constantOf);
  for (const auto& [name, value] : attributes) call.attributes = call.attributes.with(name, value);
  return evaluate(call, *makeBackend(test::kReference))[0];
}

QString textOf(const Tensor& tensor) {
  return QString::fromStdString(specText(tensor) + previewText(tensor, INT32_MAX));
}

}  // namespace

class StructuralKernelsTest : public QObject {
  Q_OBJECT

private slots:
  void movementsUndoEachOther_data() {
    QTest::addColumn<int>("type");
    using enum ElementType;
    for (const ElementType type : {Int2, Int4, Bool, BFloat16, Float32, Complex128, String}) {
      QTest::newRow(std::string(nameOf(type)).c_str()) << static_cast<int>(type);
    }
  }

  void movementsUndoEachOther() {
    QFETCH(int, type);
    using enum OpKind;
    std::mt19937 random(type);
    const auto upTo = [&](int most) { return static_cast<std::int64_t>(random() % (most + 1)); };
    for (int trial = 0; trial < 40; ++trial) {
      const Integers block{1 + upTo(2), 1 + upTo(2)};
      const Integers shape{upTo(2), block[0] * (1 + upTo(2)), block[1] * (1 + upTo(2)), 1 + upTo(2)};
      const Tensor x = randomTensor({static_cast<ElementType>(type), shape}, trial);
      const QString original = textOf(x);

      Integers order{0, 1, 2, 3};
      std::ranges::shuffle(order, random);
      Integers inverse(4);
      for (int axis = 0; axis < 4; ++axis) inverse[order[axis]] = axis;
      QCOMPARE(textOf(moved(Transpose, {moved(Transpose, {x, list(order)}), list(inverse)})), original);

      const Integers edges{upTo(1), 0, 0, block[1]};
      const Tensor pads = list({edges[0], block[0] - edges[0], edges[2], edges[3]});
      QCOMPARE(textOf(moved(BatchToSpaceND, {moved(SpaceToBatchND, {x, list(block), pads}), list(block), pads})),
               original);

      for (const OpKind kind : {Pad, MirrorPad}) {
        const Tensor padded =
            moved(kind, {x, list({0, 0, edges[0], 1, 0, edges[3], 1, 0})}, {{"mode", Symbol{"SYMMETRIC"}}});
        QCOMPARE(textOf(moved(Slice, {padded, list({0, edges[0], 0, 1}), list(shape)})), original);
      }

      const std::int64_t axis = upTo(3);
      Integers backwards(shape[axis]);
      std::iota(backwards.rbegin(), backwards.rend(), 0);
      QCOMPARE(textOf(moved(ReverseV2, {moved(Gather, {x, list(backwards)}, {{"axis", axis}}), list({axis})})),
               original);

      Integers twice(4, 1);
      twice[axis] = 2;
      QCOMPARE(textOf(moved(Concatenation, {x, x}, {{"axis", axis}})), textOf(moved(Tile, {x, list(twice)})));
    }
  }

  void refusesIndicesOutOfRange() {
    const Tensor data = list({5, 6, 7});
    for (const std::int64_t index : {std::int64_t{-1}, std::int64_t{3}, INT64_MIN}) {
      QVERIFY_THROWS_EXCEPTION(InvalidInput, moved(OpKind::Gather, {data, list({index})}));
      QVERIFY_THROWS_EXCEPTION(InvalidInput, moved(OpKind::GatherND, {data, list({index})}));
      QVERIFY_THROWS_EXCEPTION(InvalidInput,
                               moved(OpKind::SparseToDense, {list({index}), list({3}), list({1}), list({0})}));
    }
  }

  void refusesEndlessValuesForAScalar() {
    const Tensor indices{{ElementType::Int64, {std::int64_t{1} << 36, 0}}};
    const Tensor value = makeTensor(ElementType::Int64, {}, Integers{1});
    QVERIFY_THROWS_EXCEPTION(InvalidInput, moved(OpKind::SparseToDense, {indices, list({}), value, value}));
  }

  void shortFunctionsAreAccurate() {
    for (int x = INT16_MIN; x <= INT16_MAX; x += 7) {
      QVERIFY(std::abs(loops::shortLogistic(x) - 32768 / (1 + std::exp(-x / 4096.0))) < 16);
      for (int bits = 0; bits <= 6; ++bits) {
        QVERIFY(std::abs(loops::shortTanh(x, bits) - 32768 * std::tanh(std::ldexp(x, bits - 15))) < 16);
      }
    }
  }
};

QTEST_APPLESS_MAIN(StructuralKernelsTest)
#include "StructuralKernelsTest.moc"
