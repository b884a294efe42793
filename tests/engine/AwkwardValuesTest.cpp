// Holds `default` on `cpu` to `none` on `reference`, element by element, on random graphs with awkward values.
// PASSLENS_SEEDS asks for more graphs, and PASSLENS_KEEP names a folder for the text of those that fail.
#include <QtTest>
#include <cmath>

#include "core/formats/Files.h"
#include "core/support/Error.h"
#include "core/tensor/TensorValues.h"
#include "engine/timeline/Timeline.h"
#include "tests/support/AwkwardGraph.h"
#include "tests/support/Backends.h"
#include "tests/support/ErrorBounds.h"
#include "tests/support/Models.h"

using namespace passlens;
using namespace passlens::engine;
using namespace passlens::passes;

class AwkwardValuesTest : public QObject {
  Q_OBJECT

  std::int64_t elements_ = 0;
  std::int64_t tightlyBound_ = 0;
  std::map<std::string, std::size_t> rewrites_;
  int winogradRuns_ = 0;

  /// The first element that is out of its bounds.
  std::string compare(const Tensor& found, const Tensor& expected, std::span<const double> bounds) {
    if (found.shape != expected.shape) return fmt::format("it is {}, not {}", specText(found), specText(expected));
    const std::vector<double> ours = realValues(found);
    const std::vector<double> theirs = realValues(expected);
    for (std::size_t i = 0; i < ours.size(); ++i) {
      ++elements_;
      tightlyBound_ += bounds[i] == 0 || bounds[i] < 0.01 * std::abs(theirs[i]);
      const bool agrees = std::isnan(theirs[i]) ? std::isnan(ours[i]) : std::abs(ours[i] - theirs[i]) <= bounds[i];
      if (!agrees && std::isfinite(bounds[i]))
        return fmt::format("element {} is {}, not {} within {:.3g}", i, ours[i], theirs[i], bounds[i]);
    }
    return {};
  }

  std::string firstDifference(const test::AwkwardGraph& graph, BackendId backend) try {
    const Model model = test::parseSound(graph.text);
    const RunOptions options{.backend = backend, .profile = true};
    const Timeline timeline = runPipeline(model, "default", pipelineOptionsFor(options, graph.inputs));
    const RunResult found = runStage(timeline.result(), graph.inputs, options);
    for (const Stage& stage : timeline.stages) rewrites_[stage.pass] += stage.journal.rewrites.size();
    for (const InstrProfile& row : found.profile) winogradRuns_ += row.kernel.starts_with("Winograd");

    const RunResult expected = runStage(model, graph.inputs, {.backend = test::kReference});
    const std::vector<std::vector<double>> bounds = test::errorBounds(model, graph.inputs);
    for (std::size_t i = 0; i < bounds.size(); ++i) {
      const std::string difference = compare(found.outputs[i].value(), expected.outputs[i].value(), bounds[i]);
      if (!difference.empty()) return fmt::format("output {}: {}", i, difference);
    }
    return {};
  } catch (const std::exception& error) {
    return error.what();
  }

private slots:
  void everyElementStaysWithinItsOwnRounding_data() {
    QTest::addColumn<int>("seed");
    const int seeds = std::max(200, qEnvironmentVariableIntValue("PASSLENS_SEEDS"));
    for (int seed = 0; seed < seeds; ++seed) QTest::addRow("%d", seed) << seed;
  }
  void everyElementStaysWithinItsOwnRounding() {
    QFETCH(int, seed);
    const test::AwkwardGraph graph = test::awkwardGraph(seed);
    const std::string difference = firstDifference(graph, test::kCpu);
    if (difference.empty()) return;
    const char* culprit = firstDifference(graph, test::kReference).empty() ? "cpu" : "a pass";
    if (const QString folder = qEnvironmentVariable("PASSLENS_KEEP"); !folder.isEmpty())
      writeFile(fmt::format("{}/{}.coco", folder.toStdString(), seed), graph.text);
    QFAIL(fmt::format("{} is at fault: {}", culprit, difference).c_str());
  }

  /// Bounds that say nothing, or graphs in which nothing is rewritten, would let anything pass.
  void theGraphsPutSomethingToTheTest() {
    if (elements_ == 0) QSKIP("no graph has run");
    qInfo("%lld of %lld elements are bound to 1%% or less", qint64{tightlyBound_}, qint64{elements_});
    QVERIFY(2 * tightlyBound_ > elements_);
    QVERIFY(winogradRuns_ > 0);
    for (const char* pass :
         {"fuse-scale-and-shift", "fuse-input-scale-and-shift", "replace-sub-and-div", "fuse-padding", "fuse-dilation",
          "fuse-hard-swish", "fuse-prelu", "merge-means", "fuse-elementwise"}) {
      QVERIFY2(rewrites_[pass] > 0, pass);
    }
  }
};

QTEST_APPLESS_MAIN(AwkwardValuesTest)
#include "AwkwardValuesTest.moc"
