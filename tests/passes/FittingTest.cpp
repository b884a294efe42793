// The passes of passes/fitting on seeded random operators and graphs, and with the arguments that change more than a
// case can check.
#include <QtTest>
#include <algorithm>
#include <numeric>
#include <random>

#include "core/formats/ArenaPacking.h"
#include "core/formats/Exporter.h"
#include "core/formats/Files.h"
#include "core/formats/ModelFile.h"
#include "core/formats/OfflinePlan.h"
#include "core/ir/Queries.h"
#include "core/ops/OperatorTable.h"
#include "core/support/Error.h"
#include "core/support/Text.h"
#include "core/text/Printer.h"
#include "engine/timeline/Timeline.h"
#include "tests/support/Models.h"
#include "tests/support/Paths.h"
#include "tests/support/RandomGraph.h"

using namespace passlens;
using namespace passlens::engine;

namespace {

void addSeeds(int count) {
  QTest::addColumn<int>("seed");
  for (int seed = 0; seed < count; ++seed) QTest::addRow("%d", seed) << seed;
}

Model after(const Model& model, std::string_view pipeline) {
  return runPipeline(model, pipeline, {}, Verification::EveryPass).result();
}

Model example(const std::string& pass) {
  return test::parseSound(readFile(test::sourcePath("resources/examples/" + pass + ".coco")).text());
}

Model savedAndOpened(const Model& model) {
  std::string file;
  for (const Bytes& part : exportModel(model, FileFormat::Tflite).parts) file += part.text();
  return readModel(Bytes::copyOf(file));
}

/// One operator on tensors of rank 5 to 7. The stated shapes of its results are dynamic, for shape-inference to settle.
class HighRankOperator {
public:
  static constexpr int kKinds = 15;

  explicit HighRankOperator(int seed) : random_(seed), shape_(between(5, 7)) {
    for (std::int64_t& extent : shape_) extent = between(1, 3);
    const std::string call = callOfKind(seed % kKinds);
    text_ += fmt::format("{} = {} output %y", results_, call);
    if (results_.find("%z") != std::string::npos) text_ += " output %z";
  }

  const std::string& text() const { return text_; }

private:
  std::int64_t between(std::int64_t least, std::int64_t most) { return least + random_() % (most - least + 1); }

  template <class Make>
  Shape perAxis(Make make) {
    Shape values;
    for (const std::int64_t extent : shape_) values.push_back(make(extent));
    return values;
  }

  Shape someAxesOfOne() {
    return perAxis([&](std::int64_t extent) { return between(0, 1) ? extent : 1; });
  }

  std::string input(const Shape& shape) {
    text_ += fmt::format("input %t{}: f32{}\n", ++count_, shapeText(shape));
    return fmt::format("%t{}", count_);
  }

  std::string integers(const Shape& values, const std::optional<Shape>& shape = {}) {
    const auto number = [](std::int64_t value) { return std::to_string(value); };
    text_ += fmt::format("object %t{}: i32{} = [{}]\n", ++count_, shapeText(shape.value_or(Shape{std::ssize(values)})),
                         join(values, ",", number));
    return fmt::format("%t{}", count_);
  }

  std::string callOfKind(int kind) {
    const std::int64_t rank = std::ssize(shape_);
    const std::int64_t axis = between(0, rank - 1);
    Shape axes(rank);
    std::iota(axes.begin(), axes.end(), 0);
    std::shuffle(axes.begin(), axes.end(), random_);
    const auto call = [](const std::string& name, const std::vector<std::string>& operands) {
      return fmt::format("{}({})", name, join(operands, ", "));
    };
    switch (kind) {
      case 0:
        return call("Transpose", {input(shape_), integers(axes)});
      case 1: {
        const Shape begin = perAxis([&](std::int64_t extent) { return between(0, extent - 1); });
        return call("Slice", {input(shape_), integers(begin), integers(Shape(rank, -1))});
      }
      case 2: {
        for (std::int64_t& extent : shape_) extent += between(0, 1);
        const Shape steps = perAxis([&](std::int64_t) { return between(1, 2) * (between(0, 3) ? 1 : -1); });
        return call("StridedSlice{begin_mask=127, end_mask=127}",
                    {input(shape_), integers(Shape(rank)), integers(Shape(rank)), integers(steps)});
      }
      case 3:
        return call("BroadcastTo", {input(someAxesOfOne()), integers(shape_)});
      case 4:
        return call("Tile", {input(shape_), integers(perAxis([&](std::int64_t) { return between(1, 2); }))});
      case 5:
        shape_[axis] = 2;
        results_ += ", %z: f32[*]";
        return call(fmt::format("Unpack{{num=2, axis={}}}", axis), {input(shape_)});
      case 6:
        shape_[axis] = 4;
        results_ += ", %z: f32[*]";
        return call("Split{num_splits=2}", {integers({axis}, Shape{}), input(shape_)});
      case 7:
        return call("Sub", {input(someAxesOfOne()), input(someAxesOfOne())});
      case 8:
        axes.resize(between(1, 4));
        return call(between(0, 1) ? "Mean" : "ReduceMax{keep_dims=true}", {input(shape_), integers(axes)});
      case 9: {
        Shape amounts(2 * rank);
        for (std::int64_t& amount : amounts) amount = between(0, 3) / 3;
        return call("Pad", {input(shape_), integers(amounts, Shape{rank, 2})});
      }
      case 10: {
        Shape other = shape_;
        other[axis] = between(1, 3);
        return call(fmt::format("Concatenation{{axis={}}}", axis - rank), {input(shape_), input(other)});
      }
      case 11:
        return call(fmt::format("Pack{{values_count=2, axis={}}}", axis), {input(shape_), input(shape_)});
      case 12:
        return call(fmt::format("Gather{{axis={}}}", axis),
                    {input(shape_), integers({shape_[axis] - 1, 0}, Shape{2, 1})});
      case 13:
        return call("Cumsum", {input(shape_), integers({axis}, Shape{})});
      default: {
        Shape left = someAxesOfOne();
        Shape right = someAxesOfOne();
        left.back() = right.back() = 3;
        return call("BatchMatMul{adj_y=true}", {input(left), input(right)});
      }
    }
  }

  std::mt19937_64 random_;
  Shape shape_;
  std::string text_;
  std::string results_ = "%y: f32[*]";
  int count_ = 0;
};

/// The greatest rank that an operator other than a Reshape reads or writes.
int greatestRank(const Module& module) {
  int greatest = 0;
  for (const InstrId instr : module.program()) {
    const Operation operation = matchOperation(module, instr).value();
    if (operation.kind == OpKind::Reshape) continue;
    for (const ObjectId id : operation.inputs) greatest = std::max(greatest, module[id].rank());
    for (const ObjectId id : operation.outputs) greatest = std::max(greatest, module[id].rank());
  }
  return greatest;
}

/// Plays the first module through an arena laid out by the model's plan, and names a tensor that is overwritten before
/// it is read for the last time.
std::string overwrittenTensor(const Model& model) {
  const Module& module = model[{0}];
  const Bytes plan = Bytes::copyOf(model.info().metadata.at(0).data.text());
  const auto offsets = plan.as<std::int32_t>().subspan(3);
  if (offsets.size() != module.all<Bag>().size()) return "the plan does not list every tensor";
  std::map<std::int64_t, BagId> contents;
  std::map<BagId, BagId> sameAs;
  std::string fault;
  const auto visit = [&](BagId bag, bool writes) {
    if (module[bag].isConstant()) return;  // Micro ignores its offset.
    const BagId value = sameAs.contains(bag) ? sameAs[bag] : bag;
    for (std::uint64_t i = 0; offsets[bag.value] >= 0 && i < module[bag].bytes().value_or(0); i += 16) {
      if (writes) contents[offsets[bag.value] + i] = value;
      if (contents[offsets[bag.value] + i] != value) fault = fmt::format("tensor {}", bag.value);
    }
  };
  for (const InputId input : module.inputs()) visit(module[input].bag, true);
  for (const InstrId instr : module.program()) {
    const Operation operation = matchOperation(module, instr).value();
    const BagId source = module[operation.input(0)].bag;
    if (operation.kind == OpKind::Reshape)
      sameAs[module[operation.outputs[0]].bag] = sameAs.contains(source) ? sameAs[source] : source;
    for (const BagId bag : bagsWritten(module, instr)) visit(bag, true);
    for (const BagId bag : bagsRead(module, instr)) visit(bag, false);
  }
  for (const OutputId output : module.outputs()) visit(module[output].bag, false);
  return fault;
}

}  // namespace

class FittingTest : public QObject {
  Q_OBJECT

private slots:
  void anOperatorOfHighRankKeepsItsValues_data() { addSeeds(30 * HighRankOperator::kKinds); }
  void anOperatorOfHighRankKeepsItsValues() {
    try {
      QFETCH(int, seed);
      const Model model = after(test::parseSound(HighRankOperator(seed).text()), "shape-inference");
      for (const char* pipeline : {"reduce-rank", "fit-gpu", "fit-ethos-u"}) {
        const Model fitted = after(model, pipeline);
        QVERIFY2(greatestRank(fitted[{0}]) <= 4, printModel(fitted).c_str());
        VERIFY_EMPTY(test::outputDifference(model, fitted, 0));
      }
      QVERIFY(test::operatorsOf(after(model, "fit-gpu")).find("BroadcastTo") == std::string::npos);
    } catch (const std::exception& error) {
      QFAIL(error.what());
    }
  }

  void manyCopiesAreConcatenatedInRounds() {
    const Model model = test::parseSound(
        "input %x: f32[2,1] object %s: i32[2] = [2, 47] %y: f32[2,47] = BroadcastTo(%x, %s) output %y");
    const Model fitted = after(model, "replace-broadcasts(concatenate=true)");
    QCOMPARE(test::operatorsOf(fitted), "Concatenation Concatenation Concatenation Concatenation");
    VERIFY_EMPTY(test::outputDifference(model, fitted, 0));
  }

  void theCommonPipelineMakesNoGather() {
    const Model model =
        test::parseSound("input %x: f32[3] object %i: i32[2,1] = [2, 0] %y: f32[2] = GatherND(%x, %i) output %y");
    QCOMPARE(test::operatorsOf(after(model, "fit-common")), "GatherND");
    QCOMPARE(test::operatorsOf(after(example("replace-gather-nd"), "fit-common")), "Reshape Tanh");
  }

  void foldingMayGrowUpToALimit() {
    const auto folded = [](int count, const char* pipeline) {
      return test::operatorsOf(after(test::parseSound(fmt::format(R"(
        input %x: f32[] object %shape: i32[1] = [{0}] object %one: f32[] = [1]
        %ones: f32[{0}] = Fill(%shape, %one) %y: f32[{0}] = Add(%x, %ones) output %y)",
                                                                  count)),
                                     pipeline));
    };
    QCOMPARE(folded(5000, "fold-constants"), "Fill Add");
    QCOMPARE(folded(5000, "fold-constants(may_grow=true)"), "Add");
    QCOMPARE(folded(20'000'000, "fold-constants(may_grow=true)"), "Fill Add");
  }

  void theInterfaceChangesOnlyOnRequest() {
    const Model wide =
        test::parseSound("input %x: i64[8] object %c: i64[] = [3] %y: i64[8] = Minimum(%x, %c) output %y");
    const Model narrow = after(wide, "int64-to-int32(interface=true)");
    QCOMPARE(test::operatorsOf(narrow), "Minimum");
    QVERIFY2(printModel(narrow).find("i64") == std::string::npos, printModel(narrow).c_str());

    const Model signedModel = after(example("uint8-to-int8"), "uint8-to-int8(interface=true)");
    QCOMPARE(test::operatorsOf(signedModel), "Conv2D MaxPool2D");
    const Module& module = signedModel[{0}];
    QCOMPARE(module[module.inputs()[0]].type, ElementType::Int8);
    QCOMPARE(module[module.inputs()[0]].zeroPoint(), 120 - 128);
    QCOMPARE(module[module.outputs()[0]].zeroPoint(), 0);
  }

  void aNormIsRescaledOnceAndOnRequestAnywhere() {
    std::string text(readFile(test::sourcePath("resources/examples/rescale-norms.coco")).text());
    const Model model = test::parseSound(text.replace(text.find("900"), 3, "1"));
    QCOMPARE(test::operatorsOf(after(model, "rescale-norms")), test::operatorsOf(model));
    const Model fitted = after(model, "rescale-norms(everywhere=true)");
    VERIFY_CONTAINS(test::operatorsOf(fitted), "ReduceMax");
    VERIFY_EMPTY(test::outputDifference(model, fitted, 1e-5));
    QCOMPARE(test::operatorsOf(after(fitted, "rescale-norms(everywhere=true)")), test::operatorsOf(fitted));
  }

  void aChainIsPackedWithoutWaste() {
    const std::vector<PlannedUse> chain{{0, 96, 0, 0}, {0, 64, 0, 1}, {0, 48, 1, 2}, {0, 112, 2, 3}};
    QCOMPARE(greedyPacking(chain).bytes, 208);
    QCOMPARE(tightPacking(chain).bytes, 160);
  }

  void aSavedPlanOverwritesNothing_data() { addSeeds(40); }
  void aSavedPlanOverwritesNothing() {
    try {
      QFETCH(int, seed);
      const Model model = after(test::parseSound(test::randomGraph(3000 + seed)), "shape-inference,order-for-memory");
      Rewriter rewriter(model, "plan");
      Change change = rewriter.begin({ModuleId{0}}, "");
      change.setMetadata({{"OfflineMemoryAllocation", newPlan(model).plan}});
      change.commit();
      const Model opened = savedAndOpened(rewriter.model());
      QCOMPARE(opened.info().metadata.at(0).data, newPlan(model).plan);
      VERIFY_EMPTY(overwrittenTensor(opened));
      for (const Model& planned : {rewriter.model(), opened})
        VERIFY_EMPTY(overwrittenTensor(savedAndOpened(after(planned, "optimize,decompose-circle-operators,fit-gpu"))));
    } catch (const std::exception& error) {
      QFAIL(error.what());
    }
  }
};

QTEST_APPLESS_MAIN(FittingTest)
#include "FittingTest.moc"
