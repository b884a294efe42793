#include <QTemporaryDir>
#include <QTest>

#include "core/formats/Files.h"
#include "core/formats/Npy.h"
#include "core/text/Parser.h"
#include "engine/inputs/InputFolder.h"
#include "engine/inputs/LazyInputs.h"
#include "tests/support/Models.h"

using namespace passlens;
using namespace passlens::engine;

class InputFilesTest : public QObject {
  Q_OBJECT

  static constexpr ModuleId kMain{0};
  const Model model_ = parseModel("module { input %a: f32[?] input %b: f32[1] %c: f32[?] = Add(%a, %b) output %c }");

  static std::filesystem::path write(const QTemporaryDir& folder, const char* name, const std::vector<float>& values) {
    const std::filesystem::path file = folder.filePath(name).toStdString();
    writeFile(file, writeNpy(makeTensor(ElementType::Float32, {std::ssize(values)}, values)));
    return file;
  }

private slots:
  void eachFileOfAFolderIsASampleForTheInputThatIsNotGiven() {
    const QTemporaryDir folder;
    write(folder, "b.npy", {2});
    write(folder, "a.npy", {1});
    const auto samples = samplesIn({folder.path().toStdString()}, model_, kMain, {{.fill = 7}, {}});
    QCOMPARE(samples->count, 2);
    QCOMPARE(samples->load(0)[1].as<float>()[0], 1.F);
    QCOMPARE(samples->load(1)[1].as<float>()[0], 2.F);
    QCOMPARE(samples->load(1)[0].as<float>()[0], 7.F);
  }

  void lazyInputsNoticeOtherSourcesAndChangedFiles() {
    const QTemporaryDir folder;
    const std::vector<InputSource> sources{{.file = write(folder, "a.npy", {1})}, {}};
    const LazyInputs inputs(model_, kMain, sources);
    QCOMPARE(inputs.tensors()[0].as<float>()[0], 1.F);
    QVERIFY(inputs.areFor(kMain, sources));
    QVERIFY(!inputs.areFor(kMain, std::vector{sources[0], {.seed = 1}}));
    write(folder, "a.npy", {2, 3});
    QVERIFY(!inputs.areFor(kMain, sources));
  }

  void withoutADecoderNoFileIsAPicture() {
    const QTemporaryDir folder;
    const std::filesystem::path file = folder.filePath("a.pgm").toStdString();
    writeFile(file, "P2 1 1 255 0");
    VERIFY_CONTAINS(test::errorOf([&] { loadInput(model_, kMain, 0, {.file = file}); }),
                    "it is no sound, .npy or .npz file");
  }
};

QTEST_GUILESS_MAIN(InputFilesTest)
#include "InputFilesTest.moc"
