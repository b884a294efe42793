// Runs the models that scripts/sweep made on every back end, and compares their outputs with LiteRT's.
// The environment variable PASSLENS_SWEEP names another folder of such archives.
#include <QDir>
#include <QTest>
#include <set>

#include "core/formats/ModelFile.h"
#include "core/support/Error.h"
#include "engine/session/Session.h"
#include "engine/timeline/Timeline.h"
#include "runtime/agreement/Tolerance.h"
#include "tests/support/Backends.h"
#include "tests/support/Paths.h"
#include "tests/support/SweepCases.h"
#include "tests/support/Vulkan.h"

using namespace passlens;

namespace {

using test::SweepCase;

std::optional<std::string> findFault(const SweepCase& sweepCase, BackendId backend, std::string_view pipeline) try {
  const engine::RunOptions options{.backend = backend};
  const engine::Timeline timeline =
      engine::runPipeline(readModel(sweepCase.model), pipeline, engine::pipelineOptionsFor(options, sweepCase.inputs));
  const engine::RunResult run = engine::runStage(timeline.result(), sweepCase.inputs, options);
  if (run.outputs.size() != sweepCase.outputs.size()) return "the number of outputs differs";
  for (std::size_t i = 0; i < run.outputs.size(); ++i) {
    if (auto mismatch = runtime::findMismatch(run.outputs[i].value(), sweepCase.outputs[i])) return mismatch;
  }
  return std::nullopt;
} catch (const Error& error) {
  return error.what();
}

}  // namespace

class SweepTest : public QObject {
  Q_OBJECT

  std::vector<BackendId> backends_{test::kReference, test::kCpu};

private slots:
  void initTestCase() {
    if (const std::optional<std::string> reason = test::startValidatedVulkan()) {
      qInfo("leaving out vulkan: %s", reason->c_str());
    } else {
      backends_.push_back(test::kVulkan);
    }
  }

  void cleanup() {
    if (backends_.back() == test::kVulkan) QCOMPARE(test::validationText().c_str(), "");
  }

  void agreesWithLiteRT_data() {
    QTest::addColumn<QString>("path");
    const QDir folder(qEnvironmentVariable("PASSLENS_SWEEP", test::sourcePath("tests/data/sweep").c_str()));
    const QFileInfoList archives = folder.entryInfoList({"*.zip"});
    QVERIFY(!archives.empty());
    for (const QFileInfo& archive : archives) QTest::newRow(qPrintable(archive.baseName())) << archive.filePath();
  }

  void agreesWithLiteRT() {
    QFETCH(QString, path);
    const std::map<std::string, SweepCase> cases = test::readCases(path.toStdString());
    QVERIFY(!cases.empty());
    int faults = 0;
    for (const auto& [name, sweepCase] : cases) {
      std::set<std::string> seen;
      for (const BackendId backend : backends_) {
        for (const std::string_view pipeline : {"none", "default"}) {
          const std::optional<std::string> fault = findFault(sweepCase, backend, pipeline);
          if (!fault || !seen.insert(*fault).second) continue;
          qWarning("%s", fmt::format("{} on {} after {}: {}", name, nameOf(backend), pipeline, *fault).c_str());
          ++faults;
        }
      }
    }
    QCOMPARE(faults, 0);
  }
};

QTEST_APPLESS_MAIN(SweepTest)
#include "SweepTest.moc"
