// What `diff` makes of metadata, packed files and the fields beside the graph.
#include <QtTest>

#include <metadata_generated.h>

#include "core/diff/ModelDiff.h"
#include "core/formats/Files.h"
#include "core/support/Error.h"
#include "core/support/Text.h"
#include "tests/support/Models.h"
#include "tests/support/Zip.h"

using namespace passlens;

class FileDiffTest : public QObject {
  Q_OBJECT

  QTemporaryDir folder_;

  struct Classifier {
    std::vector<float> mean{127.5};
    std::string_view labels = "cat\ndog\n";
    std::string_view vocabulary = "the\n";
    std::string_view readme = "hello";
  };

  Model modelOf(const Classifier& classifier) const {
    namespace meta = wire::meta;
    flatbuffers::FlatBufferBuilder b;
    const std::vector<float> deviation{2};
    const auto normalisation = meta::CreateNormalizationDirect(b, &classifier.mean, &deviation).Union();
    const std::vector units{meta::CreateProcessUnit(b, meta::Processing::Normalization, normalisation)};
    const std::vector vocabulary{meta::CreateAssociatedFileDirect(b, "words.txt", 5)};
    const std::vector labels{meta::CreateAssociatedFileDirect(b, "classes.txt", 2)};
    const std::vector inputs{meta::CreateTensorNotesDirect(b, nullptr, nullptr, 0, &units, &vocabulary)};
    const std::vector outputs{meta::CreateTensorNotesDirect(b, nullptr, nullptr, 0, &units, &labels)};
    const std::vector graphs{meta::CreateSubGraphNotesDirect(b, &inputs, &outputs)};
    b.Finish(meta::CreateModelNotesDirect(b, nullptr, nullptr, nullptr, &graphs), "M001");
    const std::string zip = folder_.filePath("packed.zip").toStdString();
    test::writeZip(
        zip, {{"classes.txt", classifier.labels}, {"words.txt", classifier.vocabulary}, {"README", classifier.readme}});
    return test::parseSound(fmt::format(
        R"(metadata "TFLITE_METADATA" x"{}" archive x"{}" module {{ input %x: f32[1,2] output %x }})",
        hex({reinterpret_cast<const char*>(b.GetBufferPointer()), b.GetSize()}), hex(readFile(zip).text())));
  }

  ModelDiff diffWith(const Classifier& other) const { return diffModels(modelOf({}), modelOf(other)); }

private slots:
  void whatTheValuesMeanIsInterface() {
    QCOMPARE(join(diffWith({.mean = {0}}).interface, "\n"),
             "input 0: normalisation: mean 127.5 and deviation 2.0 -> mean 0.0 and deviation 2.0\n"
             "output 0: normalisation: mean 127.5 and deviation 2.0 -> mean 0.0 and deviation 2.0");
    VERIFY_CONTAINS(join(diffWith({.labels = "dog\ncat\n"}).interface, "\n"), R"(output 0: label 0: "cat" -> "dog")");
    QCOMPARE(join(diffWith({.vocabulary = "a\n"}).interface, "\n"), R"(packed file "words.txt": changed)");
  }

  void whatChangesNoMeaningIsANote() {
    QVERIFY(diffWith({.mean = {127.5, 127.5}}).empty());
    QVERIFY(diffWith({.labels = "cat\r\ndog\r\n"}).empty());
    QVERIFY(diffWith({.readme = "bye"}).empty());
    QCOMPARE(join(diffWith({.readme = "bye"}).notes, "\n"), R"(packed file "README": changed)");
  }

  void fieldsBesideTheGraphAreCompared_data() {
    QTest::addColumn<QString>("part");
    QTest::addColumn<QString>("said");
    QTest::newRow("signature") << "shape_signature[?]" << "signature [?] -> signature none";
    QTest::newRow("variant") << "holds f32[2]" << "variant of (f32[2]) -> variant of ()";
    QTest::newRow("mutation") << "mutates[0,1]" << "mutating_variable_inputs: [0,1] -> none";
    QTest::newRow("intermediates") << "_, " << "intermediate";
    QTest::newRow("rank") << "omits_rank" << "has_rank";
  }
  void fieldsBesideTheGraphAreCompared() {
    QFETCH(QString, part);
    QFETCH(QString, said);
    QString text = R"(input %x: f32[] omits_rank object %v: f32[1] shape_signature[?] variable object %gate: i16[0]
        %y: variant[] holds f32[2] = Custom{custom_code="Mine"}(%x, %v) with(_, %gate) mutates[0,1] output %y)";
    const Model before = test::parse(text.toStdString());
    const ModelDiff diff = diffModels(before, test::parse(text.remove(part).toStdString()));
    VERIFY_CONTAINS(diff.changed.empty() ? join(diff.notes, "\n") : diff.changed[0].differences[0].text(),
                    said.toStdString());
  }
};

QTEST_APPLESS_MAIN(FileDiffTest)
#include "FileDiffTest.moc"
