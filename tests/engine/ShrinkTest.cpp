// Cutting parts out of models, and the search for a small subset that fails.
#include <QtTest>
#include <numeric>
#include <random>

#include "core/formats/Files.h"
#include "core/formats/ModelFile.h"
#include "core/ir/Statistics.h"
#include "core/support/Error.h"
#include "core/support/Text.h"
#include "core/tensor/TensorValues.h"
#include "engine/extract/Destination.h"
#include "engine/extract/TensorFolder.h"
#include "engine/reduce/Minimise.h"
#include "engine/timeline/Timeline.h"
#include "runtime/agreement/Tolerance.h"
#include "tests/support/Models.h"
#include "tests/support/Paths.h"
#include "tests/support/RandomGraph.h"

using namespace passlens;
using namespace passlens::engine;
using namespace passlens::passes;
using namespace passlens::test;

namespace {

namespace fs = std::filesystem;
using Names = std::vector<std::string>;

constexpr std::string_view kResidual = R"(
  input %x: f32[4]
  %a: f32[4] = Tanh(%x)
  %b: f32[4] = Neg(%a)
  %c: f32[4] = Abs(%b)
  %d: f32[4] = Add(%c, %a)
  %y: f32[4] = Logistic(%d)
  output %y)";

Excerpt extractOperators(const Model& model, std::string_view list, ModuleId module = {0}) {
  return extract(model, selectOperators(model, module, list), randomInputsFor(model));
}

Excerpt extractBetween(const Model& model, const Names& from, const Names& to) {
  return extract(model, selectBetween(model, from, to), randomInputsFor(model));
}

/// "a b -> d".
std::string interfaceOf(const Excerpt& excerpt) {
  const Module& module = excerpt.model[{0}];
  const auto name = [&](auto claim) { return module[claim].name; };
  return join(module.inputs(), " ", name) + " -> " + join(module.outputs(), " ", name);
}

/// Why the excerpt's outputs are not the values that those tensors have in a run of the whole stage.
std::string differenceFromSource(const Excerpt& excerpt, const Model& stage, std::span<const Tensor> inputs) {
  if (excerpt.outputs.size() != excerpt.part.outputs.size()) return join(excerpt.notices, "; ");
  RunOptions options;
  for (const BagId bag : excerpt.part.outputs)
    options.watch.push_back({excerpt.part.module, wholeObjectOf(stage[excerpt.part.module], bag)});
  const RunResult whole = runStage(stage, inputs, options);
  for (std::size_t i = 0; i < excerpt.outputs.size(); ++i) {
    Tensor expected = whole.watched.at(options.watch[i]);
    // A lowered stage may claim a bag in another shape than its first object has.
    if (expected.count() == excerpt.outputs[i].count()) expected.shape = excerpt.outputs[i].shape;
    if (const auto mismatch = runtime::findMismatch(excerpt.outputs[i], expected)) return *mismatch;
  }
  return {};
}

std::string differenceFromSource(const Excerpt& excerpt, const Model& stage) {
  return differenceFromSource(excerpt, stage, randomInputsFor(stage));
}

struct Outcome {
  Subset found;
  int trials = 0;
};

Outcome searchLine(std::size_t count, const Subset& suspects, const std::function<bool(const Subset&)>& fails) {
  Subset all(count);
  std::iota(all.begin(), all.end(), 0);
  Outcome outcome;
  const auto distancesFrom = [&](const Subset& subset) {
    std::vector<std::size_t> distances(count, count);
    for (const std::size_t at : all) {
      for (const std::size_t member : subset)
        distances[at] = std::min(distances[at], at > member ? at - member : member - at);
    }
    return distances;
  };
  const auto counted = [&](const Subset& subset) {
    ++outcome.trials;
    return fails(subset);
  };
  outcome.found = minimise(all, suspects, {counted, distancesFrom});
  return outcome;
}

}  // namespace

class ShrinkTest : public QObject {
  Q_OBJECT

  QTemporaryDir scratch_;

  Destination place(const char* name, bool replaces = true) const {
    const fs::path model = scratch_.filePath(name).toStdString();
    return {model, dataFolderFor(model), scratch_.filePath("source.tflite").toStdString(), replaces};
  }

private slots:
  void aRangeGivesWhatTheRestTakesFromIt() {
    const Model model = parseSound(kResidual);
    QCOMPARE(interfaceOf(extractOperators(model, "0-1")), "x -> a b");
    QCOMPARE(interfaceOf(extractOperators(model, "2-")), "b a -> y");
    QCOMPARE(operatorsOf(extractOperators(model, " 1, I3").model), "Neg Add");
    QCOMPARE(operatorList(model[{0}], selectOperators(model, {0}, "4,0,1,2").instrs), "0-2,4");
    for (const char* list : {"3-1", "-2", "x", "1-2-3", "99999999999"})
      VERIFY_CONTAINS(errorOf([&] { selectOperators(model, {0}, list); }), "names no operators");
    VERIFY_CONTAINS(errorOf([&] { selectOperators(model, {0}, "3-5"); }), "the last is 4");
    VERIFY_CONTAINS(errorOf([&] { selectOperators(model, {1}, "0"); }), "no subgraph 1");
  }

  void betweenTensorsTakesEveryPathAndNoMore() {
    const Model model = parseSound(kResidual);
    QCOMPARE(operatorsOf(extractBetween(model, {"a"}, {"d"}).model), "Neg Abs Add");
    QCOMPARE(interfaceOf(extractBetween(model, {"b"}, {"d", "c"})), "b a -> d c");
    QCOMPARE(operatorsOf(extractBetween(model, {}, {"b"}).model), "Tanh Neg");
    QCOMPARE(interfaceOf(extractBetween(model, {"d"}, {})), "d -> y");
    VERIFY_CONTAINS(errorOf([&] { extractBetween(model, {"d"}, {"b"}); }), "\"b\" is not computed from");
    VERIFY_CONTAINS(errorOf([&] { extractBetween(model, {"a", "d"}, {"b"}); }), "\"d\" leads to none");
    VERIFY_CONTAINS(errorOf([&] { extractBetween(model, {"nothing"}, {}); }), "nothing called");
  }

  void weightsComputedFromConstantsComeAlong() {
    const Model model = parseSound(R"(
      input %x: f32[2,2]
      object %half: f16[2,2] = [1, 2, 3, 4]
      object %sparse: f32[2,2] = x"0000803f" sparse(order=[0,1], blocks=[], dense 2, compressed 0 [0,0,1] [1])
      %w: f32[2,2] = Dequantize(%half)
      %v: f32[2,2] = Densify(%sparse)
      %a: f32[2,2] = Mul(%x, %w)
      %b: f32[2,2] = Add(%a, %w)
      %y: f32[2,2] = Mul(%b, %v)
      output %y)");
    const Excerpt shared = extractOperators(model, "3");
    QCOMPARE(operatorsOf(shared.model), "Dequantize Add");
    QCOMPARE(interfaceOf(shared), "a -> b");
    QCOMPARE(interfaceOf(extractOperators(model, "0,3")), "a -> b");
    QCOMPARE(interfaceOf(extractOperators(model, "0")), " -> w");
    VERIFY_EMPTY(differenceFromSource(shared, model));
    QCOMPARE(operatorsOf(extractOperators(model, "4").model), "Densify Mul");
    // Unless they are asked for as inputs.
    const Excerpt fed = extractBetween(model, {"half", "x"}, {"a"});
    QCOMPARE(interfaceOf(fed), "half x -> a");
    VERIFY_EMPTY(differenceFromSource(fed, model));
  }

  void controlFlowTakesTheSubgraphsThatItCalls() {
    const Model model = parseSound(R"(
      module { input %x: f32[1] input %flag: bool[]
        %a: f32[1] = If{then_subgraph_index=1, else_subgraph_index=1}(%flag, %x)
        %y: f32[1] = While{cond_subgraph_index=2, body_subgraph_index=3}(%a) output %y }
      module { input %x: f32[1] %y: f32[1] = Abs(%x) output %y }
      module { input %x: f32[1] object %ten: f32[1] = [10] %go: bool[1] = Less(%x, %ten) output %go }
      module { input %x: f32[1] object %one: f32[1] = [1]
        %more: f32[1] = Add(%x, %one) %y: f32[1] = ReLU(%more) output %y })");
    const Excerpt loop = extractOperators(model, "1");
    QCOMPARE(loop.sources, (std::vector<ModuleId>{{0}, {2}, {3}}));
    VERIFY_EMPTY(differenceFromSource(loop, model));
    QVERIFY(realValues(loop.outputs[0])[0] >= 10);

    const Excerpt lastTurn = extractOperators(model, "1", {3});
    QCOMPARE(lastTurn.model.modules().size(), 1);
    QCOMPARE(realValues(lastTurn.outputs[0]), realValues(loop.outputs[0]));
  }

  void aReadOfStateBringsTheWritesBeforeIt() {
    const Model model = parseSound(R"(
      module { input %x: f32[2]
        = CallOnce{init_subgraph_index=1}()
        %u: resource[] = VarHandle{shared_name="u"}()
        %v: resource[] = VarHandle{shared_name="v"}()
        %again: resource[] = VarHandle{shared_name="v"}()
        %a: f32[2] = Tanh(%x)
        = AssignVariable(%v, %a)
        %first: f32[2] = ReadVariable(%u)
        %second: f32[2] = ReadVariable(%again)
        = AssignVariable(%v, %x)
        %y: f32[2] = Add(%first, %second) output %y }
      module { object %start: f32[2] = [5, 6] %u: resource[] = VarHandle{shared_name="u"}() = AssignVariable(%u, %start) })");
    const Excerpt initialised = extractOperators(model, "6");
    QCOMPARE(operatorsOf(initialised.model), "CallOnce VarHandle ReadVariable");
    QCOMPARE(realValues(initialised.outputs[0]), (std::vector<double>{5, 6}));
    const Excerpt assigned = extractOperators(model, "7");
    QCOMPARE(operatorsOf(assigned.model), "VarHandle VarHandle AssignVariable ReadVariable");
    QCOMPARE(interfaceOf(assigned), "a -> second");
    VERIFY_EMPTY(differenceFromSource(assigned, model));
    VERIFY_CONTAINS(errorOf([&] { extractOperators(model, "8"); }), "compute no tensor");
    VERIFY_CONTAINS(errorOf([&] { extractBetween(model, {"again"}, {}); }), "no file can hold");
  }

  void aSharedVariableBringsItsEarlierUpdater() {
    const Model model = parseSound(R"(
      input %x: f32[1,1] object %one: f32[1,1] = [1] object %zero: f32[1] = [0] object %sum: f32[1,1] variable
      %a: f32[1,1] = RNN(%x, %one, %one, %zero, %sum)
      %y: f32[1,1] = RNN(%x, %one, %one, %zero, %sum)
      output %a output %y)");
    const Excerpt excerpt = extractOperators(model, "1");
    QCOMPARE(operatorsOf(excerpt.model), "RNN RNN");
    QCOMPARE(interfaceOf(excerpt), "x -> y");
    VERIFY_EMPTY(differenceFromSource(excerpt, model));
  }

  void dynamicExtentsStayAndWrongHintsGo() {
    const Model model = parseSound(R"(
      input %x: f32[?,2] %a: f32[?,2] = Tanh(%x) %b: f32[1,2] = Neg(%a) %y: f32[1,2] = Abs(%b) output %y)");
    const std::vector inputs{randomInput(model, {0}, {0}, {5, 2})};
    const Excerpt dynamic = extract(model, selectOperators(model, {0}, "1"), inputs);
    QCOMPARE(specText(dynamic.model[{0}][InputId{0}]), "f32[?,2]");
    QCOMPARE(dynamic.model[{0}][InputId{0}].nominalShape(), (Shape{5, 2}));
    const Excerpt corrected = extract(model, selectOperators(model, {0}, "2"), inputs);
    QCOMPARE(specText(corrected.model[{0}][OutputId{0}]), "f32[5,2]");
    VERIFY_EMPTY(differenceFromSource(corrected, model, inputs));
  }

  void theSignatureIsRewrittenAndStaleMetadataGoes() {
    const Model model = parseSound(R"(
      signature "serve" module 0 ("picture" in0) -> ("scores" out0)
      metadata "TFLITE_METADATA" x"00" metadata "min_runtime_version" x"312e35"
      module { input %x: f32[4] %a: f32[4] = Tanh(%x) %y: f32[4] = Neg(%a) output %y })");
    const Excerpt excerpt = extractOperators(model, "0");
    saveExcerpt(excerpt, place("signed.tflite"));
    const ModelInfo info = loadModel(place("signed.tflite").model).info();
    QCOMPARE(info.signatures.at(0).inputs.at(0).name, "picture");
    QCOMPARE(info.signatures.at(0).outputs.at(0).name, "output_0");
    QCOMPARE(join(info.metadata, " ", [](const Metadata& entry) { return entry.name; }), "min_runtime_version");
    VERIFY_CONTAINS(excerpt.notices.at(0), "TFLITE_METADATA");
    QCOMPARE(extractOperators(model, "0-1").model.info().metadata.size(), 2);
  }

  void whatCannotRunIsStillSavedWithAReason() {
    const Model model = parseSound(R"(
      input %x: f32[4] %a: f32[4] = Tanh(%x) %b: f32[4] = Custom{custom_code="Secret"}(%a) %y: f32[4] = Neg(%b)
      output %y)");
    const Excerpt opaque = extractOperators(model, "1");
    QVERIFY(opaque.outputs.empty());
    VERIFY_CONTAINS(opaque.notices.at(0), "no outputs are saved");
    QCOMPARE(opaque.inputs[0].data, extractOperators(model, "0").outputs[0].data);
    const Excerpt behind = extractOperators(model, "2");
    VERIFY_CONTAINS(behind.notices.at(0), "got random values, because");
    QCOMPARE(behind.outputs.size(), 1);
  }

  void theInputsOfAnOperatorThatFailsAreCaptured() {
    const Model model = parseSound(R"(
      input %i: i32[1] object %far: i32[1] = [50] object %table: f32[2] = [1, 2]
      %index: i32[1] = Add(%i, %far) %y: f32[1] = Gather(%table, %index) output %y)");
    const Excerpt excerpt = extractOperators(model, "1");
    QVERIFY(realValues(excerpt.inputs[0])[0] >= 50);
    QVERIFY(excerpt.outputs.empty());
  }

  void noFileIsLostUnlessThatIsAskedFor() {
    const Model model = parseSound(kResidual);
    const Destination kept = place("kept.tflite", false);
    saveExcerpt(extractOperators(model, "3"), kept);
    writeFile(kept.data / "notes.txt", "mine");
    const Excerpt smaller = extractOperators(model, "0");
    VERIFY_CONTAINS(errorOf([&] { saveExcerpt(smaller, kept); }), "kept.tflite exists");
    VERIFY_CONTAINS(errorOf([&] { saveExcerpt(smaller, place("kept.circle", false)); }), "input_0.npy exists");
    QCOMPARE(tensorFiles(kept.data, Side::Input).size(), 2);
    saveExcerpt(smaller, place("kept.tflite"));
    QCOMPARE(tensorFiles(kept.data, Side::Input).size(), 1);
    QCOMPARE(readFile(kept.data / "notes.txt").text(), "mine");

    writeFile(kept.source, "source");
    create_symlink(kept.source, place("link.tflite").model);
    for (const char* name : {"source.tflite", "link.tflite"})
      VERIFY_CONTAINS(errorOf([&] { saveExcerpt(smaller, place(name)); }), "never replaced");
    QCOMPARE(readFile(kept.source).text(), "source");
  }

  void anyPartOfAnyStageGivesTheValuesThatItHadInTheWhole() {
    for (std::uint64_t seed = 0; seed < 45; ++seed) {
      const char* pipeline = std::array{"none", "optimize", "default"}[seed % 3];
      const Model stage = runPipeline(parseSound(randomGraph(seed)), pipeline).result();
      std::mt19937 dice(seed);
      Selection selection{.instrs = stage[{0}].program()};
      std::erase_if(selection.instrs, [&](InstrId id) { return dice() % 3 == 0 && id != stage[{0}].program().back(); });
      if (selection.instrs.empty()) continue;
      const Excerpt excerpt = extract(stage, selection, randomInputsFor(stage));
      const std::string difference = differenceFromSource(excerpt, stage);
      QVERIFY2(difference.empty(), fmt::format("seed {}: {}", seed, difference).c_str());

      const Destination saved = place(seed % 3 == 2 ? "random.coco" : seed % 2 ? "random.tflite" : "random.circle");
      saveExcerpt(excerpt, saved);
      const RunResult again = runStage(loadModel(saved.model), excerpt.inputs);
      for (std::size_t i = 0; i < excerpt.outputs.size(); ++i)
        VERIFY_EMPTY(runtime::findMismatch(*again.outputs.at(i), excerpt.outputs[i]).value_or(""));
    }
  }

  void everyOperatorOfTheIntegerSampleStandsAlone() {
    const Model model = loadModel(sourcePath("resources/samples/shapes_int8.tflite"));
    for (std::size_t index = 0; index < statisticsOf(model).instrs; ++index)
      VERIFY_EMPTY(differenceFromSource(extractOperators(model, std::to_string(index)), model));
  }

  void theSearchFindsScatteredCausesInFewTrials() {
    for (unsigned seed = 0; seed < 60; ++seed) {
      std::mt19937 dice(seed);
      const std::size_t count = 1 + dice() % 3000;
      std::set<std::size_t> causes;
      for (unsigned i = 0; i <= seed % 4; ++i) causes.insert(dice() % count);
      const Subset suspects = seed % 3 ? Subset() : Subset{dice() % count};
      const Outcome outcome =
          searchLine(count, suspects, [&](const Subset& subset) { return std::ranges::includes(subset, causes); });
      QCOMPARE(outcome.found, Subset(causes.begin(), causes.end()));
      QVERIFY2(outcome.trials <= 26 * std::ssize(causes) + 4, fmt::format("{}: {}", seed, outcome.trials).c_str());
    }
  }

  void aTrueSuspectNeedsOneTrial() {
    QCOMPARE(searchLine(5000, {1234}, [](const Subset& subset) { return std::ranges::count(subset, 1234); }).trials, 1);
  }

  void aFailureThatNeedsEverythingTakesLinearlyManyTrials() {
    const Outcome outcome = searchLine(100, {}, [](const Subset& subset) { return subset.size() == 100; });
    QCOMPARE(outcome.found.size(), 100);
    QVERIFY(outcome.trials < 250);
  }

  void theResultIsMinimalEvenIfMoreCanHideTheFailure() {
    for (std::size_t seed = 0; seed < 40; ++seed) {
      const auto fails = [&](const Subset& subset) {
        const std::size_t sum = std::accumulate(subset.begin(), subset.end(), seed);
        return subset.size() == 64 || (subset.size() > 2 && sum % 3 == 0);
      };
      const Subset found = searchLine(64, {}, fails).found;
      QVERIFY(fails(found));
      for (std::size_t at = 0; at < found.size(); ++at) {
        Subset less = found;
        less.erase(less.begin() + at);
        QVERIFY(!fails(less));
      }
    }
  }
};

QTEST_APPLESS_MAIN(ShrinkTest)
#include "ShrinkTest.moc"
