// Runs the models that scripts/sweep made on every back end, and compares their outputs with LiteRT's.
// The environment variable PASSLENS_SWEEP names another folder of such archives.
#include <QDir>
#include <QTest>
#include <set>

#include <zip.h>

#include "core/formats/ModelFile.h"
#include "core/formats/Npy.h"
#include "core/support/Error.h"
#include "passes/debugger/StageRun.h"
#include "passes/debugger/Timeline.h"
#include "runtime/Comparison.h"
#include "tests/support/Paths.h"

using namespace passlens;

namespace {

struct SweepCase {
  Bytes model;
  std::vector<Tensor> inputs;
  std::vector<Tensor> outputs;
};

/// An archive lists the inputs and outputs of a case in their order.
/// It is opened here, because readArchiveEntry() would parse its directory anew for each of thousands of entries.
std::map<std::string, SweepCase> readCases(const QString& path) {
  const std::unique_ptr<zip_t, decltype(&zip_discard)> zip(zip_open(qPrintable(path), ZIP_RDONLY, nullptr),
                                                           zip_discard);
  std::map<std::string, SweepCase> cases;
  zip_stat_t entry;
  for (int index = 0; zip && zip_stat_index(zip.get(), index, 0, &entry) == 0; ++index) {
    const std::string name = entry.name;
    const std::size_t slash = name.find('/');
    if (slash == std::string::npos) continue;
    Buffer buffer(entry.size);
    const std::unique_ptr<zip_file_t, decltype(&zip_fclose)> stream(zip_fopen_index(zip.get(), index, 0), zip_fclose);
    require(stream && zip_fread(stream.get(), buffer.data(), entry.size) == entry.size, "{} is damaged", name);
    const Bytes content = std::move(buffer).freeze();

    SweepCase& owner = cases[name.substr(0, slash)];
    const std::string file = name.substr(slash + 1);
    if (file.starts_with("model.")) {
      owner.model = content;
    } else {
      (file.starts_with("input_") ? owner.inputs : owner.outputs).push_back(readNpy(content));
    }
  }
  return cases;
}

std::optional<std::string> findFault(const SweepCase& sweepCase, BackendKind backend, std::string_view pipeline) try {
  const passes::RunOptions options{.backend = backend};
  const passes::Timeline timeline =
      passes::runPipeline(readModel(sweepCase.model), pipeline, passes::pipelineOptionsFor(options, sweepCase.inputs));
  const passes::RunResult run = passes::runStage(timeline.result(), sweepCase.inputs, options);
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

private slots:
  void agreesWithLiteRT_data() {
    QTest::addColumn<QString>("path");
    const QDir folder(qEnvironmentVariable("PASSLENS_SWEEP", test::sourcePath("tests/data/sweep").c_str()));
    const QFileInfoList archives = folder.entryInfoList({"*.zip"});
    QVERIFY(!archives.empty());
    for (const QFileInfo& archive : archives) QTest::newRow(qPrintable(archive.baseName())) << archive.filePath();
  }

  void agreesWithLiteRT() {
    QFETCH(QString, path);
    const std::map<std::string, SweepCase> cases = readCases(path);
    QVERIFY(!cases.empty());
    int faults = 0;
    for (const auto& [name, sweepCase] : cases) {
      std::set<std::string> seen;
      for (const BackendKind backend : {BackendKind::Reference, BackendKind::Cpu}) {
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
