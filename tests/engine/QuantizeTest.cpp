// The quantiser's estimates, remedies and search, on models whose weak points are known.
#include <QtTest>
#include <random>

#include "core/formats/Exporter.h"
#include "core/formats/ModelFile.h"
#include "core/ir/Verifier.h"
#include "core/support/Error.h"
#include "core/support/Text.h"
#include "engine/quantize/Quantize.h"
#include "engine/quantize/Solver.h"
#include "engine/timeline/Timeline.h"
#include "passes/saving/SaveStage.h"
#include "tests/support/Models.h"
#include "tests/support/QuantizeModels.h"
#include "tests/support/RandomGraph.h"

using namespace passlens;
using namespace passlens::engine;
using namespace passlens::engine::quantize;
using test::randomConstant;

namespace {

std::string fileOf(const Model& model, FileFormat format = FileFormat::Tflite) {
  std::string bytes;
  for (const Bytes& part : exportModel(passes::preparedForSaving(model, format).model, format).parts)
    bytes += part.text();
  return bytes;
}

QuantizeRequest requestFor(const std::string& text) {
  return {.model = test::parseSound(text), .inputs = {.trustsRandom = true}, .threads = 1};
}

double sqnrOf(const Model& model, const Recipe& recipe) {
  return test::workshopFor(model, recipe).make(recipe, {}).sqnr;
}

Precision precisionAt(const QuantizeReport& report, std::int32_t origin) {
  const Choices& choices = report.workshop->choices();
  for (std::size_t node = 0; node < choices.nodes.size(); ++node) {
    const Location& instr = choices.nodes[node].instr;
    if (instr.entity && passes::quantize::fileIndexOf(choices.stage, instr)->second == origin)
      return report.chosen.assignment[node];
  }
  throw std::logic_error("no such operator");
}

/// The model as a file has it, with the indices that recipes go by.
Model asOpened(const std::string& text) { return readModel(Bytes::copyOf(fileOf(test::parseSound(text)))); }

QuantizeRequest perceptronRequest() {
  return {.model = asOpened(test::unevenPerceptron()), .inputs = {.trustsRandom = true}, .threads = 1};
}

const auto kLoudFirstChannel = [](std::int64_t i) { return i / 32 == 0 ? 30.0 : 0.2; };
const auto kQuietFirstColumn = [](std::int64_t i) { return i % 32 == 0 ? 0.002 : 0.2; };

std::string twoLayers(bool hasReLU) {
  return fmt::format(
      "input %x: f32[16,32]\nobject %w: kernel {}\nobject %v: kernel {}\n%h: f32[16,32] = {}\n"
      "%y: f32[16,32] = FullyConnected(%h, %v)\noutput %y\n",
      randomConstant({32, 32}, 1, kLoudFirstChannel), randomConstant({32, 32}, 2, kQuietFirstColumn),
      hasReLU ? "ReLU(FullyConnected(%x, %w))" : "FullyConnected(%x, %w)");
}

/// The second layer's 64 inputs span only 4 dimensions, around a large mean.
std::string correlatedInputs() {
  return fmt::format(R"(
input %x: f32[32,4]
object %w: kernel {}
object %b: {}
object %v: kernel {}
%h: f32[32,64] = BiasAdd(FullyConnected(%x, %w), %b)
%y: f32[32,16] = FullyConnected(%h, %v)
output %y
)",
                     randomConstant({64, 4}, 1), randomConstant({64}, 2, [](std::int64_t) { return 2.0; }),
                     randomConstant({16, 64}, 3));
}

const char* const kMaskedAttention = R"(
input %q: f32[1,8,4]
input %k: f32[1,4,8]
object %mask: f32[8] = [0, 0, 0, 0, 0, -1e9, -1e9, -1e9]
%s: f32[1,8,8] = BatchMatMul(%q, %k)
%m: f32[1,8,8] = Add(%s, %mask)
%y: f32[1,8,8] = Softmax{beta=1}(%m)
output %y
)";

std::string loopAndBranch() {
  return fmt::format(R"(coco 1
module 0 {{
  input %x: f32[4,32]
  input %flag: bool[]
  object %zero: i32[] = [0]
  %n: i32[], %looped: f32[4,32] = While{{cond_subgraph_index=1, body_subgraph_index=2}}(%zero, %x)
  %y: f32[4,32] = If{{then_subgraph_index=3, else_subgraph_index=4}}(%flag, %looped)
  %z: f32[4,32] = StablehloComposite{{name="mine.layer", decomposition_subgraph_index=5}}(%y)
  output %z
}}
module 1 {{
  input %n: i32[]
  input %x: f32[4,32]
  object %three: i32[] = [3]
  %more: bool[] = Less(%n, %three)
  output %more
}}
module 2 {{
  input %n: i32[]
  input %x: f32[4,32]
  object %one: i32[] = [1]
  object %w: kernel {}
  %next: i32[] = Add(%n, %one)
  %y: f32[4,32] = FullyConnected(%x, %w)
  output %next
  output %y
}}
)",
                     randomConstant({32, 32}, 2)) +
         join(std::array{3, 4, 5}, "", [](int module) {
           return fmt::format(
               "module {} {{\ninput %x: f32[4,32]\nobject %w: kernel {}\n%y: f32[4,32] = FullyConnected(%x, "
               "%w)\noutput %y\n}}\n",
               module, randomConstant({32, 32}, module));
         });
}

}  // namespace

class QuantizeTest : public QObject {
  Q_OBJECT

private slots:
  /// This holds the gradient of every operator in the graphs against what rounding really does.
  void estimatesFollowMeasurements_data() {
    QTest::addColumn<int>("seed");
    for (int seed = 0; seed < std::max(40, qEnvironmentVariableIntValue("PASSLENS_SEEDS")); ++seed)
      QTest::addRow("%d", seed) << seed;
  }
  void estimatesFollowMeasurements() {
    try {
      QFETCH(int, seed);
      const Model model = asOpened(test::randomGraph(seed, 12));
      const Recipe recipe = test::uniformRecipe(Precision::Int8);
      const Workshop workshop = test::workshopFor(model, recipe);
      const Candidate candidate = workshop.make(recipe, {});
      VERIFY_EMPTY(test::faultsOf(candidate.model));
      const double estimated = compare::decibels(1, candidate.estimate.error);
      QVERIFY2(candidate.sqnr > std::min(estimated, 40.0) - 12,
               fmt::format("{} beside {}", candidate.sqnr, estimated).c_str());

      // Any mixture must be sound after every rewrite.
      std::mt19937_64 random(seed);
      Assignment mixed = candidate.assignment;
      for (std::size_t node = 0; node < mixed.size(); ++node) {
        const std::vector<Option>& options = workshop.choices().nodes[node].options;
        mixed[node] = options[random() % options.size()].precision;
      }
      Recipe ofMixed = workshop.recipeFor(mixed);
      ofMixed.inputs = static_cast<InterfaceType>(random() % 5);
      ofMixed.outputs = random() % 2 ? InterfaceType::Integers : InterfaceType::Int16;
      const Timeline timeline = runPipeline(model, ofMixed.pipeline(), workshop.options(), Verification::EveryPass);
      VERIFY_EMPTY(test::faultsOf(readModel(Bytes::copyOf(fileOf(timeline.result())))));
      QVERIFY(workshop.make(ofMixed, {}).sqnr > std::min(candidate.sqnr - 12, 14.0));
    } catch (const std::exception& error) {
      QFAIL(error.what());
    }
  }

  void eachRemedyLessensTheError_data() {
    QTest::addColumn<QString>("remedy");
    QTest::addColumn<QString>("model");
    QTest::addColumn<QString>("precision");
    QTest::addColumn<double>("leastGain");
    const auto row = [](const char* remedy, const std::string& model, const char* precision, double gain) {
      QTest::newRow(remedy) << remedy << QString::fromStdString(model) << precision << gain;
    };
    row("equalize-channels", twoLayers(true), "int8", 15);
    row("smooth-outliers", twoLayers(false), "int8-dynamic", 15);
    row("compensate-rounding", correlatedInputs(), "int4", 10);
    row("shrink-masks", kMaskedAttention, "int16", 30);
    // One column is far larger than the rest, and does not matter.
    row("choose-ranges",
        fmt::format(
            "input %x: f32[4,512]\nobject %k: f32[512] = [40, {}]\nobject %w: kernel {}\n%a: f32[4,512] = Mul(%x, %k)\n"
            "%r: f32[4,512] = Abs(%a)\n%y: f32[4,16] = FullyConnected(%r, %w)\noutput %y\n",
            join(std::vector<std::string>(511, "1"), ", "),
            randomConstant({16, 512}, 1, [](std::int64_t i) { return i % 512 == 0 ? 0.0 : 0.2; })),
        "int8", 3);
    row("split-concatenations",
        fmt::format(
            "input %x: f32[16,16]\nobject %k: f32[] = [300]\nobject %w: kernel {}\n%a: f32[16,16] = Mul(%x, %k)\n"
            "%b: f32[16,16] = Tanh(%x)\n%c: f32[16,32] = Concatenation{{axis=1}}(%a, %b)\n%y: f32[16,8] = "
            "FullyConnected(%c, %w)\noutput %y\n",
            randomConstant({8, 32}, 1, [](std::int64_t i) { return i % 32 < 16 ? 0.003 : 1.0; })),
        "int8", 15);
  }
  void eachRemedyLessensTheError() {
    try {
      QFETCH(QString, remedy);
      QFETCH(QString, model);
      QFETCH(QString, precision);
      QFETCH(double, leastGain);
      Recipe recipe = test::uniformRecipe(passes::quantize::precisionNamed(precision.toStdString()));
      // Alone, so that no other can stand in for it.
      recipe.remedies = {remedy.toStdString()};
      // The first operator only shapes the input.
      if (remedy == "choose-ranges") recipe.rules.push_back({Precision::Float32, {.kind = "Mul"}});
      const Model parsed = test::parseSound(model.toStdString());
      const double with = sqnrOf(parsed, recipe);
      recipe.remedies.clear();
      const double without = sqnrOf(parsed, recipe);
      QVERIFY2(with > without + leastGain, fmt::format("{} beside {}", with, without).c_str());
    } catch (const std::exception& error) {
      QFAIL(error.what());
    }
  }

  void correctedBiasesRemoveTheShiftOfTheMean() {
    const Model model = test::parseSound(correlatedInputs());
    Recipe recipe{.rules = {{Precision::Int4}}};
    const double without = sqnrOf(model, recipe);
    recipe.remedies = {"correct-biases"};
    QVERIFY(sqnrOf(model, recipe) > without + 6);
  }

  void aLayerWhoseBiasWouldOverflowGetsCoarserScalesOrStaysFloat() {
    const Model model = test::parseSound(R"(
input %x: f32[16,4]
object %w: kernel f32[2,4] = [0.5, -1, 0.3, 0.9, 1e-9, -2e-9, 1e-9, 3e-9]
object %b: f32[2] = [0.1, 0.8]
%y: f32[16,2] = BiasAdd(FullyConnected(%x, %w), %b)
output %y)");
    const Workshop workshop = test::workshopFor(model, test::uniformRecipe(Precision::Int8), true);
    const Candidate fitted = workshop.make(test::uniformRecipe(Precision::Int8), {});
    QCOMPARE(test::operatorsOf(fitted.model), "Quantize FullyConnected Dequantize");
    QVERIFY(fitted.sqnr > 35);
    const Candidate left =
        workshop.make(test::uniformRecipe(Precision::Int8, KernelSet::Litert, "fit-scales-to-biases"), {});
    QCOMPARE(test::operatorsOf(left.model), "Dequantize FullyConnected");
    VERIFY_CONTAINS(join(shortfallsOf(workshop, left, {}), "\n"), "1 operator in float");
  }

  void theSolverFindsWhatTryingEverythingFinds() {
    const Workshop workshop =
        test::workshopFor(test::parseSound(twoLayers(false)), test::uniformRecipe(Precision::Int8));
    const Choices& choices = workshop.choices();
    std::vector<Assignment> all{{}};
    for (const Node& node : choices.nodes) {
      std::vector<Assignment> longer;
      for (const Assignment& start : all) {
        for (const Option& option : node.options) longer.emplace_back(start).push_back(option.precision);
      }
      all = longer;
    }
    const Solver solver(choices, {}, {});
    const auto bytesOf = [&](const Assignment& each) { return choices.costOf(each).bytes; };
    QCOMPARE(bytesOf(solver.mostFaithful(0)), bytesOf(std::ranges::min(all, {}, bytesOf)));
    for (const double limit : {3500.0, 4500.0, 6000.0, 9000.0}) {
      double least = INFINITY;
      for (const Assignment& each : all)
        least = bytesOf(each) <= limit ? std::min(least, choices.costOf(each).error) : least;
      const Cost found = choices.costOf(solver.mostFaithful(limit));
      QVERIFY(found.bytes <= limit);
      QVERIFY2(found.error <= 1.5 * least + 1e-9,
               fmt::format("{} beside {} within {}", found.error, least, limit).c_str());
    }
  }

  void spendsItsBytesOnTheSensitiveLayer() {
    QuantizeRequest request = perceptronRequest();
    request.disabled = {"smooth-outliers", "compensate-rounding"};
    request.goal.mostBytes = parseSize("0.32", sourceBytesOf(request.model));
    const QuantizeReport report = quantizeModel(request);
    VERIFY_EMPTY(join(report.shortfalls, "\n"));
    QVERIFY(report.chosen.bytes <= *request.goal.mostBytes);
    QCOMPARE(report.chosen.bytes, fileOf(report.chosen.model).size());
    QVERIFY(isFloat(weightType(precisionAt(report, 2))));
    QCOMPARE(weightType(precisionAt(report, 5)), ElementType::Int8);
    QVERIFY(report.exceptions.front().isMeasured);
    QVERIFY(report.exceptions.front().decibelsGained > 6);
  }

  void aLeastSqnrGivesTheSmallestModelThatHasIt() {
    QuantizeRequest request = perceptronRequest();
    std::uint64_t last = 0;
    for (const double least : {12, 30, 55}) {
      request.goal.leastSqnr = least;
      const QuantizeReport report = quantizeModel(request);
      VERIFY_EMPTY(join(report.shortfalls, "\n"));
      QVERIFY(report.chosen.sqnr >= least);
      QVERIFY(report.chosen.bytes > std::exchange(last, report.chosen.bytes));
    }
    QVERIFY(last < sourceBytesOf(request.model) * 6 / 10);
  }

  void aMetricOfTheUsersSteersTheSearch() {
    QuantizeRequest request = perceptronRequest();
    const std::vector<Tensor> inputs = randomInputsFor(request.model);
    const Tensor expected = *runStage(request.model, inputs).outputs[0];
    const auto sqnrOnOneInput = [&](const Model& model) {
      compare::ErrorMeasure error;
      error.add(expected, *runStage(model, inputs).outputs[0]);
      return error.sqnr();
    };
    std::uint64_t last = 0;
    for (const double least : {12, 55}) {
      request.goal.metric = {sqnrOnOneInput, least};
      const QuantizeReport report = quantizeModel(request);
      VERIFY_EMPTY(join(report.shortfalls, "\n"));
      QCOMPARE(report.chosen.score, sqnrOnOneInput(report.chosen.model));
      QVERIFY(report.chosen.score >= least);
      QVERIFY(report.chosen.bytes > std::exchange(last, report.chosen.bytes));
    }
    request.goal.metric = {[](const Model&) { return NAN; }, 0};
    VERIFY_CONTAINS(join(quantizeModel(request).shortfalls, "\n"), "it scores nan");
  }

  void aGoalThatCannotBeMetComesWithTheTradeOffs() {
    QuantizeRequest request = perceptronRequest();
    request.goal = {parseSize("0.2", sourceBytesOf(request.model)), 60};
    const QuantizeReport report = quantizeModel(request);
    VERIFY_CONTAINS(join(report.shortfalls, "\n"), "under the least of 60");
    QVERIFY(report.frontier.size() >= 4);
    QVERIFY(report.frontier.front().bytes < report.frontier.back().bytes);
    QVERIFY(report.frontier.front().sqnr + 20 < report.frontier.back().sqnr);
  }

  void theFileDependsOnNeitherThreadsNorTheWayToItsRecipe() {
    QuantizeRequest request = perceptronRequest();
    const QuantizeReport searched = quantizeModel(request);
    request.threads = 3;
    QVERIFY(fileOf(quantizeModel(request).chosen.model) == fileOf(searched.chosen.model));
    request.recipe = parseRecipe(recipeText(searched.chosen.recipe));
    QVERIFY(request.recipe == searched.chosen.recipe);
    QVERIFY(fileOf(quantizeModel(request).chosen.model) == fileOf(searched.chosen.model));
  }

  void scoresBesideCoordinatesSurviveInIntegers() {
    QuantizeRequest request{
        .model = asOpened(test::boxesAndScores()), .inputs = {.trustsRandom = true}, .integersOnly = true};
    const QuantizeReport joined = quantizeModel(request);
    VERIFY_EMPTY(join(joined.shortfalls, "\n"));
    QCOMPARE(precisionAt(joined, 5), Precision::Int16);
    QVERIFY(joined.chosen.sqnr > 30);

    request.outputType = InterfaceType::Int8;
    const QuantizeReport split = quantizeModel(request);
    QCOMPARE(split.chosen.model.modules().front().outputs().size(), 2);
    QVERIFY(split.chosen.sqnr > 30);
    VERIFY_CONTAINS(join(split.notes, "\n"), "split");
  }

  void loopsBranchesAndCompositesAreQuantisedInside() {
    for (const Precision precision : {Precision::Int8, Precision::Int8Dynamic, Precision::Int16}) {
      const Recipe recipe = test::uniformRecipe(precision);
      const Candidate candidate = test::workshopFor(test::parseSound(loopAndBranch()), recipe).make(recipe, {});
      QVERIFY2(candidate.sqnr > 24, std::to_string(candidate.sqnr).c_str());
      const Model reopened = readModel(Bytes::copyOf(fileOf(candidate.model)));
      VERIFY_EMPTY(test::faultsOf(reopened));
      for (const Module& module : reopened.modules().subspan(2)) {
        QVERIFY(std::ranges::any_of(module.program(), [&](InstrId instr) {
          return passes::quantize::precisionOf(module, *matchOperation(module, instr)) == precision;
        }));
      }
    }
  }

  void signaturesKeepOneCopyOfTheirWeights() {
    for (const bool integersOnly : {false, true}) {
      QuantizeRequest request = requestFor(test::twoSignatures());
      request.integersOnly = integersOnly;
      const QuantizeReport report = quantizeModel(request);
      VERIFY_EMPTY(join(report.shortfalls, "\n"));
      QCOMPARE(report.chosen.outputs.size(), 2);
      QVERIFY2(report.chosen.bytes < 128 * 128 * 2, std::to_string(report.chosen.bytes).c_str());
      for (const FileFormat format : {FileFormat::Tflite, FileFormat::Circle}) {
        const Model reopened = readModel(Bytes::copyOf(fileOf(report.chosen.model, format)));
        QCOMPARE(join(reopened.info().signatures, " ", [](const Signature& each) { return each.key; }), "many one");
        QCOMPARE(std::ranges::count(reopened.info().metadata, "author", &Metadata::name), 1);
      }
    }
  }

  void randomInputsGiveNoRangesUnlessTheyAreTrusted() {
    QuantizeRequest request = perceptronRequest();
    request.inputs.trustsRandom = false;
    const QuantizeReport report = quantizeModel(request);
    QVERIFY(!report.chosen.recipe.needsRanges());
    QVERIFY(!report.chosen.recipe.remedies.contains("compensate-rounding"));
    VERIFY_CONTAINS(test::errorOf([&] { withRule(*report.workshop, report.chosen, {Precision::Int8, {"0"}}); }),
                    "real inputs");
    request.integersOnly = true;
    VERIFY_CONTAINS(test::errorOf([&] { quantizeModel(request); }), "need ranges from real inputs");
    VERIFY_CONTAINS(test::errorOf([&] { runPipeline(request.model, "calibrate").result(); }), "needs sample inputs");
  }

  void startsFromAnotherVersionAndChangesOnlyWhatHarms() {
    QuantizeRequest request = perceptronRequest();
    const Recipe stock{.inputs = InterfaceType::UInt8,
                       .outputs = InterfaceType::Int8,
                       .rules = {{Precision::Int8}, {Precision::Float32, {"1"}}}};
    const Candidate broken = test::workshopFor(request.model, stock).make(stock, {});
    request.startFrom = readModel(Bytes::copyOf(fileOf(broken.model)));
    request.goal.leastSqnr = broken.sqnr + 8;
    const QuantizeReport report = quantizeModel(request);
    VERIFY_EMPTY(join(report.shortfalls, "\n"));
    QCOMPARE(report.chosen.recipe.inputs, InterfaceType::UInt8);
    QCOMPARE(precisionAt(report, 1), Precision::Float32);
    QCOMPARE(precisionAt(report, 5), Precision::Int8);
    QVERIFY(report.departures <= 2U);

    request.startFrom = asOpened(kMaskedAttention);
    VERIFY_CONTAINS(test::errorOf([&] { quantizeModel(request); }), "no version of this model");
  }

  void canBeCancelledAtAnyPoint() {
    for (const char* activity : {"Calibrating", "Estimating", "Model 1"}) {
      std::stop_source source;
      const auto stopThere = [&](const std::string& now) {
        if (now.starts_with(activity)) source.request_stop();
      };
      QVERIFY_THROWS_EXCEPTION(Cancelled, quantizeModel(perceptronRequest(), stopThere, source.get_token()));
    }
  }

  void faultyRecipesNameTheirFault_data() {
    QTest::addColumn<QString>("text");
    QTest::addColumn<QString>("fault");
    const auto row = [](QString text, const char* fault) { QTest::newRow(fault) << text.replace('\'', '"') << fault; };
    row("{", "not JSON");
    row("{'rules': []}", "is missing");
    row("{'version': 2}", "must be 1");
    row("{'version': 1}", "has no");
    row("{'version': 1, 'rule': []}", "there is no key");
    row("{'version': 1, 'rules': [{'precision': 'int7'}]}", "there is no precision");
    row("{'version': 1, 'rules': [{'kind': 'Add'}]}", "needs a");
    row("{'version': 1, 'passes': ['gptq'], 'rules': [{'precision': 'int8'}]}", "optional passes");
    row("{'version': 1, 'rules': [{'precision': 'int8', 'operators': '9-3'}]}", "a run of them");
    row("{'version': 1, 'rules': [{'precision': 'int8', 'operators': 99}]}", "no operator with the index 99");
    row("{'version': 1, 'rules': [{'precision': 'int8', 'kind': 'Conv'}]}", "no kind of operator");
    row("{'version': 1, 'rules': [{'precision': 'int8', 'name': 'a, b)'}]}", "in its name");
  }
  void faultyRecipesNameTheirFault() {
    QFETCH(QString, text);
    QFETCH(QString, fault);
    QuantizeRequest request = perceptronRequest();
    VERIFY_CONTAINS(test::errorOf([&] {
                      request.recipe = parseRecipe(text.toStdString());
                      quantizeModel(request);
                    }),
                    fault.toStdString());
  }

  void readsSizes() {
    QCOMPARE(parseSize("0.25", 1000), 250);
    QCOMPARE(parseSize("300000", 1000), 300000);
    QCOMPARE(parseSize("2.5 MB", 1000), 2500000);
    for (const char* text : {"", "-1", "0", "nan", "3 cows", "1e99", "30%"})
      VERIFY_CONTAINS(test::errorOf([&] { parseSize(text, 1000); }), "is no size");
  }
};

QTEST_APPLESS_MAIN(QuantizeTest)
#include "QuantizeTest.moc"
