// Random integers suit their use, and a plan covers what a model can do.
#include <QtTest>

#include "core/support/Error.h"
#include "core/tensor/TensorValues.h"
#include "engine/inputs/Calls.h"
#include "tests/support/Models.h"

using namespace passlens;
using namespace passlens::engine;
using namespace passlens::passes;

namespace {

/// All that the first input takes in a check with the default scope. The model must run on each.
std::set<double> valuesTried(const Model& model) {
  const CallPlan plan = planFor(model, {}, randomInputsFor(model));
  std::set<double> tried;
  for (const Call& call : plan.calls) {
    const std::vector<Tensor> inputs = plan.load(call).tensors;
    runStage(model, inputs);
    for (const double value : realValues(inputs.front())) tried.insert(value);
  }
  return tried;
}

constexpr const char* kCountedLoop = R"(
  module { input %n: i32[] object %zero: i32[] = [0]
    %m: i32[], %i: i32[] = While{cond_subgraph_index=1, body_subgraph_index=2}(%n, %zero) output %i }
  module { input %n: i32[] input %i: i32[] %go: bool[] = Less(%i, %n) output %go }
  module { input %n: i32[] input %i: i32[] object %one: i32[] = [1] object %rows: i32[5] = [1, ...]
    %step: i32[] = Gather(%rows, %i) %j: i32[] = Add(%i, %step) output %n output %j })";

}  // namespace

class RandomInputsTest : public QObject {
  Q_OBJECT

private Q_SLOTS:
  void integersSuitTheirUse_data() {
    QTest::addColumn<QString>("text");
    QTest::addColumn<int>("low");
    QTest::addColumn<int>("high");
    const auto table = [](const char* name, const char* input, const char* steps, int low, int high) {
      QTest::newRow(name) << QString("input %x: ") + input + " object %t: f32[50,2] = [1, ...] " + steps +
                                 " %y: f32[4,2] = Gather(%t, %i) output %y"
                          << low << high;
    };
    table("an index", "i32[1,4]", "object %s: i32[1] = [4] %i: i32[4] = Reshape(%x, %s)", 0, 49);
    table("a float that is cast to one", "f32[4]", "%i: i32[4] = Cast(%x)", 0, 49);
    table("a byte that is", "u8[4]", "%i: i32[4] = Cast(%x)", 0, 49);
    table("one with an offset", "i64[4]", "object %k: i64[4] = [-2, 0, 1, 7] %i: i64[4] = Add(%x, %k)", 2, 42);
    table("one that wraps if negative", "i32[4]",
          "object %z: i32[] = [0] object %n: i32[] = [50] %c: bool[4] = Less(%x, %z) %w: i32[4] = Add(%x, %n) "
          "%i: i32[4] = SelectV2(%c, %w, %x)",
          0, 49);
    table("a mask whose sum is one", "i32[4]", "object %a: i32[] = [0] %i: i32[4] = Cumsum(%x, %a)", 0, 1);
    QTest::newRow("a mask") << "input %x: i32[2] %y: f32[2] = Cast(%x) output %y" << 0 << 1;
    QTest::newRow("a lone flag") << "input %x: bool[] %y: bool[] = LogicalNot(%x) output %y" << 0 << 1;
    QTest::newRow("a threshold") << "input %x: i32[8] object %k: i32[] = [20] %y: bool[8] = Less(%x, %k) output %y" << 0
                                 << 40;
    QTest::newRow("a divisor") << "input %x: i32[4000] object %k: i32[] = [7] %y: i32[4000] = Div(%k, %x) output %y"
                               << 1 << 99;
    QTest::newRow("an index within a call")
        << R"(module { input %x: i32[3] %y: f32[3,2] = Call{subgraph=1}(%x) output %y }
              module { input %i: i32[3] object %t: f32[9,2] = [1, ...] %y: f32[3,2] = EmbeddingLookup(%i, %t)
                       output %y })"
        << 0 << 8;
  }
  void integersSuitTheirUse() {
    QFETCH(QString, text);
    QFETCH(int, low);
    QFETCH(int, high);
    const std::set<double> tried = valuesTried(test::parseSound(text.toStdString()));
    QCOMPARE(*tried.begin(), low);
    QCOMPARE(*tried.rbegin(), high);
    QCOMPARE(std::ssize(tried), high - low + 1);
  }

  void otherNumbersTakeInZeroAndOne() {
    const std::set<double> tried = valuesTried(test::parseSound("input %x: i32[6] %y: i32[6] = Mul(%x, %x) output %y"));
    QVERIFY(tried.contains(0) && tried.contains(1) && *tried.rbegin() > 1);
  }

  void aCountRunsItsLoopWithinTheRowsThatItReads() {
    const std::set<double> tried = valuesTried(test::parseSound(kCountedLoop));
    QVERIFY(*tried.begin() >= 3 && *tried.rbegin() <= 5);
  }

  void drawsVisitEveryRowOnceBeforeAnyComesAgain() {
    for (int rows = 1; rows < 70; ++rows) {
      const Model model = test::parseSound(
          fmt::format("input %i: i32[] object %t: f32[{}] = [1, ...] %y: f32[] = Gather(%t, %i) output %y", rows));
      std::set<double> tried;
      for (std::uint64_t draw = 0; draw < rows; ++draw)
        tried.insert(realValues(randomInputsFor(model, {}, {std::uint64_t(rows % 3), draw})[0])[0]);
      QCOMPARE(std::ssize(tried), rows);
    }
  }

  void givenInputsAreNotDrawnAgain() {
    const Model model = test::parseSound(kCountedLoop);
    QCOMPARE(planCalls(model, {.isGiven = {true}}).size(), 1U);
  }
};

QTEST_APPLESS_MAIN(RandomInputsTest)
#include "RandomInputsTest.moc"
