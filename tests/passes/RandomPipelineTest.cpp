#include <QtTest>
#include <algorithm>
#include <random>

#include "core/formats/Exporter.h"
#include "core/formats/ModelFile.h"
#include "core/support/Text.h"
#include "core/text/Parser.h"
#include "core/text/Printer.h"
#include "engine/timeline/Timeline.h"
#include "passes/pipelines/Registry.h"
#include "tests/support/Backends.h"
#include "tests/support/Models.h"
#include "tests/support/RandomGraph.h"

using namespace passlens;
using namespace passlens::engine;
using namespace passlens::passes;

namespace {

void addSeeds(int count) {
  QTest::addColumn<int>("seed");
  const int more = qEnvironmentVariableIntValue("PASSLENS_SEEDS");
  for (int seed = 0; seed < std::max(count, more); ++seed) QTest::addRow("%d", seed) << seed;
}

std::string randomOrder(int seed) {
  std::vector<PassInfo> passes = allPasses();
  std::erase_if(passes, [](const PassInfo& pass) { return pass.exactness == Exactness::Lossy; });
  std::mt19937_64 engine(seed);
  std::vector<std::string> order(passes.size());
  for (std::string& id : order) id = passes[engine() % passes.size()].id;
  return join(order, ",");
}

}  // namespace

class RandomPipelineTest : public QObject {
  Q_OBJECT

private slots:
  void anyOrderKeepsValuesAndEveryStepIsReversible_data() { addSeeds(150); }
  void anyOrderKeepsValuesAndEveryStepIsReversible() {
    try {
      QFETCH(int, seed);
      const Model model = test::parseSound(test::randomGraph(seed));
      const Timeline timeline = runPipeline(model, randomOrder(seed), {}, Verification::EveryPass);
      VERIFY_EMPTY(test::outputDifference(model, timeline.result(), 1e-3));

      const std::string printed = printModel(timeline.result());
      QCOMPARE(printModel(parseModel(printed)), printed);
      Model current = timeline.result();
      for (std::size_t stage = timeline.stages.size() - 1; stage > 0; --stage) {
        const std::vector<Rewrite>& rewrites = timeline.stages[stage].journal.rewrites;
        for (std::size_t done = rewrites.size(); done > 0; --done) {
          rewrites[done - 1].undo(current);
          if (done == 1 || done == rewrites.size() / 3)
            QCOMPARE(printModel(current), printModel(timeline.modelAt(stage, done - 1)));
        }
      }
      QCOMPARE(printModel(current), printModel(model));
    } catch (const std::exception& error) {
      QFAIL(error.what());
    }
  }

  void everyPipelineKeepsValues_data() { addSeeds(40); }
  void everyPipelineKeepsValues() {
    try {
      QFETCH(int, seed);
      const Model model = test::parseSound(test::randomGraph(1000 + seed));
      for (const PipelineInfo& pipeline : allPipelines()) {
        const Timeline timeline = runPipeline(model, pipeline.name, {}, Verification::EveryPass);
        VERIFY_EMPTY(test::outputDifference(model, timeline.result(), 1e-3, {.backend = test::kCpu}));
      }
    } catch (const std::exception& error) {
      QFAIL(error.what());
    }
  }

  void anOptimisedModelCanBeSavedAndOpened_data() { addSeeds(40); }
  void anOptimisedModelCanBeSavedAndOpened() {
    try {
      QFETCH(int, seed);
      const Model model = test::parseSound(test::randomGraph(2000 + seed));
      std::string file;
      const Model saved = runPipeline(model, seed % 2 ? "optimize" : "optimize,decompose-circle-operators").result();
      for (const Bytes& part : exportModel(saved, seed % 2 ? FileFormat::Circle : FileFormat::Tflite).parts)
        file += part.text();
      VERIFY_EMPTY(test::outputDifference(model, readModel(Bytes::copyOf(file)), 1e-3));
    } catch (const std::exception& error) {
      QFAIL(error.what());
    }
  }
};

QTEST_APPLESS_MAIN(RandomPipelineTest)
#include "RandomPipelineTest.moc"
