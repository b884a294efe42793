// `compare` puts the true cause first, and names no false one.
#include <QtTest>

#include "core/support/Error.h"
#include "core/support/Text.h"
#include "engine/compare/Comparison.h"
#include "engine/timeline/Timeline.h"
#include "tests/support/Backends.h"
#include "tests/support/Models.h"

using namespace passlens;
using namespace passlens::engine;
using namespace passlens::passes;
using namespace passlens::engine::compare;
using test::parseSound;

namespace {

Comparison compared(const Side& a, const Side& b, const Criterion& criterion = {}) {
  return compareSides(a, b, planFor(a.model, {}, randomInputsFor(a.model)), criterion);
}

Comparison compared(const std::string& a, const std::string& b, const Criterion& criterion = {}) {
  return compared({parseSound(a)}, {parseSound(b)}, criterion);
}

std::string causesOf(const TensorComparison& tensor) {
  return join(tensor.causes, " ", [](const Cause& cause) { return std::string(nameOf(cause.kind)); });
}

std::string int8(double scale, int zeroPoint = 0) {
  return fmt::format("quant(scale=[{}], zero_point=[{}])", scale, zeroPoint);
}

}  // namespace

class CausesTest : public QObject {
  Q_OBJECT

private Q_SLOTS:
  void theScaleThatBoxesAndScoresShareComesFirst() {
    const std::string start =
        "input %b: f32[64,4] input %s: f32[64,3] object %k: f32[] = [300] %boxes: f32[64,4] = Mul(%b, %k) ";
    const std::string exact =
        start + "%p: f32[64,3] = Logistic(%s) %y: f32[64,7] = Concatenation{axis=1}(%boxes, %p) output %y";
    const std::string shared = int8(2.4);
    const std::string joinedAsIntegers =
        start + fmt::format(
                    "%qb: i8[64,4] {0} = Quantize(%boxes) %qs: i8[64,3] {1} = Quantize(%s) "
                    "%p: i8[64,3] {2} = Logistic(%qs) %qp: i8[64,3] {0} = Quantize(%p) "
                    "%y: i8[64,7] {0} = Concatenation{{axis=1}}(%qb, %qp) output %y",
                    shared, int8(1.0 / 127), int8(1.0 / 256, -128));
    const std::string roundedAfterwards =
        start + fmt::format(
                    "%p: f32[64,3] = Logistic(%s) %j: f32[64,7] = Concatenation{{axis=1}}(%boxes, %p) "
                    "%y: i8[64,7] {} = Quantize(%j) output %y",
                    shared);
    for (const std::string& quantised : {joinedAsIntegers, roundedAfterwards}) {
      const Comparison result = compared(exact, quantised, {.leastSqnr = 30});
      QVERIFY(result.outputs[0].error.sqnr() > 40);
      QVERIFY(result.verdict.isDifferent());
      QCOMPARE(result.worst()->sites[0].operatorName, "Concatenation");
      QCOMPARE(causesOf(*result.worst()), "shared-scale");
    }
  }

  void aScaleMayBeSharedWithoutAJoin() {
    const std::string start =
        "input %x: f32[64,5] object %k: f32[5] = [300, 300, 300, 300, 1] %y: f32[64,5] = Mul(%x, %k) ";
    const Comparison result =
        compared(start + "output %y", start + fmt::format("%q: i8[64,5] {} = Quantize(%y) output %q", int8(2.4)));
    QCOMPARE(causesOf(*result.worst()), "shared-scale");
  }

  void valuesThatEarlierErrorsPushOutOfRangeAreNotClipping() {
    const auto chain = [](const char* shift, const std::string& end) {
      return fmt::format(
          "input %x: f32[256] object %k: f32[] = [{}] %s: f32[256] = Add(%x, %k) "
          "%c: f32[256] = Cumsum(%s, %a) {}",
          shift, end);
    };
    const std::string axis = "object %a: i32[] = [0] ";
    const Comparison result =
        compared(axis + chain("0", "output %c"),
                 axis + chain("0.2", fmt::format("%q: i8[256] {} = Quantize(%c) output %q", int8(0.25))));
    QCOMPARE(result.worst()->sites[0].operatorName, "Add");
    QCOMPARE(causesOf(result.tensors.back()), "inherited");
  }

  void namesABiasThatOverflows() {
    const std::string exact =
        "input %x: f32[16,2] object %w: f32[2,2] = [1, 1, 1e-9, 1e-9] object %b: f32[2] = [0, 1] "
        "%y: f32[16,2] = FullyConnected(%x, %w, %b) output %y";
    const std::string quantised = fmt::format(
        "input %x: i8[16,2] {} object %w: i8[2,2] quant(scale=[0.01, 1e-11], zero_point=[0, 0]) = [100, ...] "
        "object %b: i32[2] quant(scale=[1e-4, 1e-13], zero_point=[0, 0]) = [0, 2000000000] "
        "%y: i8[16,2] {} = FullyConnected(%x, %w, %b) output %y",
        int8(0.01), int8(0.02));
    const Comparison result = compared(exact, quantised);
    QCOMPARE(causesOf(*result.worst()), "bias-overflow");
    VERIFY_CONTAINS(result.worst()->causes[0].text, "int32 in 1 of 2 channels: channel 1 needs 1 ");
  }

  void noiseIsNoGain() {
    const Comparison jagged = compared(
        "input %x: f32[256] object %k: f32[] = [5] %m: f32[256] = Mul(%x, %k) %y: f32[256] = Abs(%m) output %y",
        "input %x: f32[256] object %k: f32[] = [5] %m: f32[256] = Mul(%x, %k) %r: f32[256] = Round(%m) "
        "%y: f32[256] = Abs(%r) output %y");
    QVERIFY(jagged.verdict.isDifferent());
    for (const TensorComparison& tensor : jagged.tensors) QCOMPARE(causesOf(tensor), "");
  }

  /// Watching every tensor splits the groups, so the verdict must come from a run that watches none.
  void fusedGroupsRunAsRunRunsThem() {
    const Model model = parseSound(
        "input %x: f32[65536] %a: f32[65536] = Mul(%x, %x) %b: f32[65536] = Add(%a, %x) "
        "%y: f32[65536] = Mul(%b, %x) output %y");
    const Model lowered = runPipeline(model, "default").result();
    std::vector<Location> watch;
    for (const ObjectId id : lowered[{0}].all<Object>()) watch.push_back({{0}, id});
    for (const bool keepsGroups : {false, true}) {
      Session runner(lowered, {.watch = watch}, {.keepsFusedGroups = keepsGroups});
      std::size_t seen = 0;
      runner.run({0}, randomInputsFor(model), true, {}, [&](const Location&, const TensorRef&) { ++seen; });
      QCOMPARE(runner.splitsFusedGroups(), !keepsGroups);
      QCOMPARE(seen, keepsGroups ? 2U : 4U);
    }

    CallPlan plan = planFor(model, {}, randomInputsFor(model));
    std::size_t loads = 0;
    // The unwatched runs load the inputs again.
    plan.load = [&, load = plan.load](const Call& call) {
      ++loads;
      return load(call);
    };
    const Comparison result = compareSides({model, {.backend = test::kReference}}, {lowered}, plan);
    QVERIFY(result.verdict.isSame());
    QCOMPARE(result.tensors.size(), 4U);
    QCOMPARE(loads, 2U);
  }
};

QTEST_APPLESS_MAIN(CausesTest)
#include "CausesTest.moc"
