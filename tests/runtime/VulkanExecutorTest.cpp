// Whole modules on the device: Permutes, Copies and Shuffles in any layout, reused arenas, and observed runs.
#include <QRegularExpression>
#include <QTest>

#include "core/support/Error.h"
#include "core/support/Text.h"
#include "core/text/Parser.h"
#include "core/text/Printer.h"
#include "engine/timeline/Timeline.h"
#include "runtime/agreement/Tolerance.h"
#include "runtime/executor/Executor.h"
#include "tests/support/Backends.h"
#include "tests/support/Models.h"
#include "tests/support/RandomCalls.h"
#include "tests/support/RandomGraph.h"
#include "tests/support/Vulkan.h"

using namespace passlens;
using test::calls::Dice;

namespace {

/// Runs lowered text as it stands, with `device` for each $.
std::vector<std::optional<Tensor>> outputsOf(const std::string& text, BackendId device) {
  const Model model =
      test::parsePhased(QString(text.c_str()).replace('$', std::string(nameOf(device)).c_str()).toStdString());
  runtime::Executor executor(model, {0});
  // The second run finds the arena and the staging memory dirty.
  for (const std::uint64_t seed : {1, 2}) {
    executor.setInputs(engine::randomInputsFor(model, {}, {static_cast<std::uint64_t>(seed)}));
    executor.run();
  }
  return executor.outputs();
}

std::string differenceFromHost(const std::string& text) try {
  const auto wanted = outputsOf(text, test::kReference);
  const auto found = outputsOf(text, test::kVulkan);
  for (std::size_t i = 0; i < wanted.size(); ++i) {
    if (const auto mismatch = runtime::findMismatch(*found[i], *wanted[i])) return *mismatch + " in " + text;
  }
  return {};
} catch (const Error& error) {
  return error.what() + (" in " + text);
}

/// Some order of all 48 elements of a bag, seen as [3,4,4].
std::string layoutText(Dice& dice) {
  if (!dice.oneIn(3)) {
    return dice.among({"dense", "strided(0, [4,12,1])", "strided(0, [1,3,12])", "strided(47, [-16,-4,-1])",
                       "strided(32, [-16,4,1])"});
  }
  std::vector<std::string> runs;
  for (std::int64_t first = 0, count = 0; first < 48; first += count) {
    count = std::min(dice.between(1, 9), 48 - first);
    const bool backwards = dice.oneIn(2);
    runs.insert(runs.begin() + dice.between(0, std::ssize(runs)),
                fmt::format("[{},{},{}]", backwards ? first + count - 1 : first, backwards ? -1 : 1, count));
  }
  return "runs(" + join(runs, ", ") + ")";
}

/// B4 takes the place of B2, which the Copy may still be reading.
std::string movesText(Dice& dice) {
  const char* type = dice.among({"f32", "i8", "i16", "i64"});
  std::string text;
  for (const char* bag :
       {"B0: {}[48]", "B1: {}[48]", "B2: {}[48] arena($, 64)", "B3: {}[48] arena($, 448)", "B4: {}[48] arena($, 64)"})
    text += "bag " + fmt::format(fmt::runtime(bag), type) + "\n";
  text += fmt::format("input %x: {0}[48] on B0\noutput %y: {0}[48] on B1\n", type);
  int next = 0;
  for (const int bag : {0, 2, 2, 3, 4, 1})
    text += fmt::format("object %v{}: {}[3,4,4] on B{} {}\n", next++, type, bag, layoutText(dice));
  return text + fmt::format(R"(
    %v1 <- %v0 backend(builtin)
    %v3 <- %v2 backend($)
    B4 <~ B3 {{[3,4,4]: {} <- {}, [5]: strided(3, [2]) <- strided(7, [0])}} backend($)
    %v5 <- %v4 backend(builtin))",
                            layoutText(dice), layoutText(dice));
}

std::vector<Location> allObjects(const Model& model) {
  std::vector<Location> objects;
  for (const ObjectId id : model[{0}].all<Object>()) objects.push_back({{0}, id});
  return objects;
}

}  // namespace

class VulkanExecutorTest : public QObject {
  Q_OBJECT

private slots:
  void initTestCase() {
    if (const std::optional<std::string> reason = test::startValidatedVulkan()) QSKIP(reason->c_str());
  }
  void cleanup() { VERIFY_EMPTY(test::validationText()); }

  void movesTakeAnyLayout() {
    for (int seed = 0; seed < 40; ++seed) {
      Dice dice(seed);
      VERIFY_EMPTY(differenceFromHost(movesText(dice)));
    }
  }

  void resultsMayBeNeighbours() {
    VERIFY_EMPTY(differenceFromHost(R"(
      bag B0: f32[9] arena($, 0)
      bag B1: f32[19] arena($, 64)
      input %x: f32[9]
      object %in: f32[9] on B0
      object %few: f32[3] on B0 strided(4, [1])
      object %first: f32[9] on B1 strided(0, [1])
      object %gap: f32[3] on B1 strided(9, [1])
      object %second: f32[3] on B1 strided(12, [1])
      object %last: f32[3] on B1 strided(16, [1])
      object %all: f32[15] on B1 strided(0, [1])
      %in <- %x backend(builtin)
      %last = Abs(%few) backend($)
      %second = Neg(%few) backend($)
      %gap <- %few backend($)
      %first = Square(%in) backend($)
      %y: f32[15] <- %all backend(builtin)
      %z: f32[3] <- %last backend(builtin)
      output %y
      output %z)"));
  }

  void anUploadWaitsForTheDownloadThatItReads() {
    VERIFY_EMPTY(differenceFromHost(R"(
      bag B0: i8[5] arena($, 0)
      bag B1: i8[5] arena($, 64)
      input %x: i8[5]
      %a: i8[5] on B0 <- %x backend(builtin)
      %between: i8[5] <- %a backend(builtin)
      %b: i8[5] on B1 <- %between backend(builtin)
      %y: i8[5] <- %b backend(builtin)
      output %y)"));
  }

  void aStageThatIsNotLoweredIsRefused() {
    const std::string text = "input %x: f32[4]\n%y: f32[4] = Neg(%x) backend($)\noutput %y";
    VERIFY_CONTAINS(test::errorOf([&] { outputsOf(text, test::kVulkan); }), "is not on the device");
  }

  void aBadIndexNamesItsOperatorAndSpoilsNoLaterRun() {
    const Model model = test::parseSound(R"(
      input %i: i32[1]
      object %table: f32[2] = [5, 7]
      %y: f32[1] = Gather(%table, %i)
      output %y)");
    const std::array good{makeTensor(ElementType::Int32, {1}, std::vector{1})};
    const engine::RunResult run = engine::runStage(model, good, {.backend = test::kVulkan});
    QCOMPARE(run.placement.at(test::kVulkan), 1);
    runtime::Executor executor(run.lowered, {0});
    executor.setInputs(std::array{makeTensor(ElementType::Int32, {1}, std::vector{2})});
    VERIFY_CONTAINS(test::errorOf([&] { executor.run(); }), "(Gather): an index is out of range");
    executor.setInputs(good);
    executor.run();
    QCOMPARE(executor.outputs()[0]->as<float>()[0], 7.0F);
  }

  void packedOperandsThatDoNotSuitTheDeviceAreADeparture() {
    // Three weights in a row are padded to four.
    const auto planWith = [](int firstWeight) {
      const Model model = test::parseSound(fmt::format(R"(
        input %x: f32[1,3]
        object %w: f32[2,3] = [{}, 2, 3, 4, 5, 6]
        %y: f32[1,2] = FullyConnected(%x, %w)
        output %y)",
                                                       firstWeight));
      return QString::fromStdString(printModel(engine::runPipeline(model, "lower", {test::kVulkan}).result()));
    };
    const auto run = [](const QString& plan) {
      const std::array ones{makeTensor<float>(ElementType::Float32, {1, 3}, {1, 1, 1})};
      return engine::runStage(parseModel(plan.toStdString()), ones);
    };
    const QString plan = planWith(1);
    QVERIFY(run(plan).departures.empty());

    const QRegularExpression packed(" packed .*");
    const QString own = packed.match(plan).captured();
    for (const QString& other : {packed.match(planWith(9)).captured(), QString(), QString(own + own)}) {
      const engine::RunResult result = run(QString(plan).replace(own, other));
      QCOMPARE(result.departures.size(), 1);
      VERIFY_CONTAINS(result.departures[0].message, "(FullyConnected): its operands are packed anew");
      QCOMPARE(result.outputs[0]->as<float>()[0], 6.0F);
    }
  }

  void aLoopRunsItsPhasesAgain() {
    const Model model = test::parseSound(R"(
      module {
        input %x: f32[1]
        %y: f32[1] = While{cond_subgraph_index=1, body_subgraph_index=2}(%x)
        output %y
      }
      module {
        input %x: f32[1]
        object %limit: f32[1] = [20]
        %more: bool[1] = Less(%x, %limit)
        output %more
      }
      module {
        input %x: f32[1]
        %twice: f32[1] = Add(%x, %x)
        output %twice
      })");
    const std::array inputs{makeTensor(ElementType::Float32, {1}, std::vector{1.5F})};
    const engine::RunResult run = engine::runStage(model, inputs, {.backend = test::kVulkan, .profile = true});
    QCOMPARE(run.placement.at(test::kVulkan), 2);
    QCOMPARE(run.outputs[0]->as<float>()[0], 24.0F);
  }

  void aResidualAndANormAreFusedAndKeepTheirBits() {
    const Model model = test::parseSound(R"(
      input %x: f32[5,70]
      input %w: f32[70,70]
      input %gamma: f32[70]
      object %axis: i32[1] = [1]
      object %epsilon: f32[1] = [1e-5]
      %product: f32[5,70] = FullyConnected(%x, %w)
      %sum: f32[5,70] = Add(%x, %product)
      %mean: f32[5,1] = Mean{keep_dims=true}(%sum, %axis)
      %centred: f32[5,70] = Sub(%sum, %mean)
      %squares: f32[5,70] = Square(%centred)
      %variance: f32[5,1] = Mean{keep_dims=true}(%squares, %axis)
      %raised: f32[5,1] = Add(%variance, %epsilon)
      %gain: f32[5,1] = Rsqrt(%raised)
      %normal: f32[5,70] = Mul(%centred, %gain)
      %y: f32[5,70] = Mul(%normal, %gamma)
      output %y)");
    const std::vector<Tensor> inputs = engine::randomInputsFor(model);
    for (const bool float16 : {false, true}) {
      engine::RunOptions options{.backend = test::kVulkan, .profile = true};
      options.lowering.device.float16 = float16;
      const Model plan =
          engine::runPipeline(model, "default", {.backend = test::kVulkan, .lowering = options.lowering}).result();
      const engine::RunResult fused = engine::runStage(plan, inputs, options);
      QVERIFY(fused.departures.empty());
      const auto runBy = [&](const char* kernel) {
        return std::ranges::count_if(fused.profile,
                                     [&](const auto& row) { return row.kernel.find(kernel) != std::string::npos; });
      };
      QCOMPARE(runBy("with a residual"), 2);
      QCOMPARE(runBy("chain of 8"), 8);
      options.watch = allObjects(model);
      QVERIFY(engine::runStage(model, inputs, options).outputs[0]->data == fused.outputs[0]->data);
    }
  }

  void anObservedRunShowsEverythingAndChangesNothing() {
    for (int seed = 0; seed < 4; ++seed) {
      const Model model = test::parseSound(test::randomGraph(seed, 12));
      const std::vector<Tensor> inputs = engine::randomInputsFor(model);
      engine::RunOptions options{.backend = test::kVulkan};
      const engine::RunResult plain = engine::runStage(model, inputs, options);
      options.profile = true;
      options.watch = allObjects(model);
      const engine::RunResult observed = engine::runStage(model, inputs, options);
      for (std::size_t i = 0; i < plain.outputs.size(); ++i)
        QVERIFY(plain.outputs[i]->data == observed.outputs[i]->data);

      QVERIFY(observed.placement.at(test::kVulkan) > 0);
      QCOMPARE(observed.profile.size(), observed.lowered[{0}].program().size());
      QVERIFY(std::ranges::is_sorted(observed.profile, {}, &engine::InstrProfile::startMilliseconds));
      QVERIFY(std::ranges::all_of(observed.profile, [](const auto& row) { return row.milliseconds > 0; }));

      options.backend = test::kReference;
      for (const auto& [where, wanted] : engine::runStage(model, inputs, options).watched)
        VERIFY_EMPTY(runtime::findMismatch(observed.watched.at(where), wanted).value_or(""));
    }
  }

  void loweredGraphsAgreeWithTheReference() {
    for (int seed = 0; seed < 6; ++seed) {
      const Model model = test::parseSound(test::randomGraph(seed, 16));
      const Model lowered = engine::runPipeline(model, "default", {.backend = test::kVulkan}).result();
      VERIFY_EMPTY(test::outputDifference(model, lowered));
    }
  }
};

QTEST_APPLESS_MAIN(VulkanExecutorTest)
#include "VulkanExecutorTest.moc"
