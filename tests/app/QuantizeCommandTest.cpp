// `--batch quantize`, on folders of inputs as users have them.
#include <QtTest>

#include "core/formats/ModelFile.h"
#include "core/formats/Npy.h"
#include "core/support/Error.h"
#include "tests/app/BatchDriver.h"
#include "tests/support/InstalledTargets.h"
#include "tests/support/Models.h"
#include "tests/support/QuantizeModels.h"

using namespace passlens;
using test::Json;

class QuantizeCommandTest : public QObject, test::BatchDriver {
  Q_OBJECT

  Outcome quantize(const QStringList& options, const QStringList& environment = {}) {
    return batch(
        QStringList{"quantize", sample("shapes_float.tflite"), "--input-dir", sample("shapes_pictures")} + options,
        environment);
  }
  std::string contentOf(const char* name) const { return std::string(readFile(path(name)).text()); }

  void writeInputs(const char* folder, const Model& model, ModuleId entry, std::uint64_t count) const {
    create_directories(path(folder));
    for (std::uint64_t i = 0; i < count; ++i) {
      const Tensor input = engine::randomInputsFor(model, {.entry = entry}, {1, i}).front();
      writeFile(path(folder) / fmt::format("{:02}.npy", i), writeNpy(input));
    }
  }

private Q_SLOTS:
  void savesWhatItReportsAndTheRecipeGivesItAgain() {
    const Outcome outcome = quantize({"--json", "-o", file("a.tflite"), "--save-recipe", file("r.json")});
    QVERIFY2(outcome.status == 0, outcome.err.c_str());
    VERIFY_CONTAINS(outcome.err, "Model 1");
    const Json json = outcome.json();
    QCOMPARE(json["bytes"], contentOf("a.tflite").size());
    QVERIFY(json["share"] < 1);
    QVERIFY(json["sqnr_db"] > 30);
    QCOMPARE(json["held_back"].size() + json["calibration_inputs"].get<std::size_t>(), 20);
    QCOMPARE(json["outputs"][0]["same_top_class"], json["held_back"].size());
    QCOMPARE(json["recipe"], Json::parse(contentOf("r.json")));

    const Outcome again = quantize({"--recipe", file("r.json"), "--threads", "1", "--quiet", "-o", file("b.tflite")});
    VERIFY_EMPTY(again.err);
    QVERIFY(contentOf("a.tflite") == contentOf("b.tflite"));

    write("edited.json",
          "\xef\xbb\xbf{\"version\": 1, // By hand.\r\n\"rules\": [{\"precision\": \"int8\"}, {\"precision\": "
          "\"int16\", \"kind\": \"Softmax\"}]}");
    const Json edited = quantize({"--recipe", file("edited.json"), "--json"}).json();
    QCOMPARE(edited["precisions"]["int16"], 1);
    QCOMPARE(edited["saved"], false);
  }

  void aGuessedScaleOfThePixelsIsTold() {
    VERIFY_CONTAINS(quantize({}).out, "hold for pixels from -1 to 1");
    QVERIFY(quantize({"--mean", "127.5", "--std", "127.5"}).out.find("hold for pixels") == std::string::npos);
  }

  void aMissedGoalLeavesTheOldFile() {
    write("kept.tflite", "mine");
    const Outcome outcome = quantize({"--integers-only", "--min-sqnr", "120", "-o", file("kept.tflite")});
    QCOMPARE(outcome.status, 1);
    VERIFY_CONTAINS(outcome.out, "the best trade-offs found");
    VERIFY_CONTAINS(outcome.err, "is not written: it reaches");
    QCOMPARE(contentOf("kept.tflite"), "mine");
    QCOMPARE(quantize({"--max-size", "100", "-o", file("kept.tflite")}).status, 1);
    QCOMPARE(contentOf("kept.tflite"), "mine");
  }

  void badUsageIsRefusedBeforeAnyWork_data() {
    QTest::addColumn<QStringList>("arguments");
    QTest::addColumn<QString>("message");
    const QString model = sample("shapes_float.tflite");
    const auto row = [](const QStringList& arguments, const char* message) {
      QTest::newRow(message) << arguments << message;
    };
    row({model, "-o", "a.onnx"}, "must end in .tflite or .circle");
    row({model, "-o", file("none/a.tflite")}, "there is no folder");
    row({model, "-o", model}, "model");
    row({model, "--input-dir", file("nowhere")}, "nowhere");
    row({model, "--max-size", "half"}, "is no size");
    row({model, "--disable", "calibrate"}, "optional passes");
    row({model, "--input-type", "int7"}, "cannot be");
    row({model, "--integers-only"}, "need ranges from real inputs");
    row({model, "--target", "micro"}, "there are no calibration inputs");
    row({sample("shapes_int8.tflite"), "--input-dir", sample("shapes_pictures")}, "give the float model");
  }
  void badUsageIsRefusedBeforeAnyWork() {
    QFETCH(QStringList, arguments);
    QFETCH(QString, message);
    const Outcome outcome = batch(QStringList{"quantize"} + arguments);
    QCOMPARE(outcome.status, 2);
    VERIFY_CONTAINS(outcome.err, message.toStdString());
  }

  void namesTheInputThatDoesNotFit() {
    const Model model = test::parseSound(test::unevenPerceptron());
    saveModel(model, path("p.tflite"));
    writeInputs("one", model, ModuleId{0}, 1);
    VERIFY_CONTAINS(batch({"quantize", file("p.tflite"), "--input-dir", file("one")}).err, "it takes two");
    writeInputs("many", model, ModuleId{0}, 6);
    write("many/02.npy", writeNpy(makeTensor(ElementType::Float32, {1}, std::vector{1.0F})));
    const Outcome outcome = batch({"quantize", file("p.tflite"), "--input-dir", file("many")});
    QCOMPARE(outcome.status, 2);
    VERIFY_CONTAINS(outcome.err, "02.npy");
  }

  void eachSignatureCanHaveItsFolder() {
    const Model model = test::parseSound(test::twoSignatures());
    saveModel(model, path("s.tflite"));
    writeInputs("inputs/many", model, ModuleId{0}, 10);
    const QStringList command{"quantize", file("s.tflite"), "--input-dir", file("inputs"), "--integers-only"};
    const Outcome partly = batch(command);
    QCOMPARE(partly.status, 1);
    VERIFY_CONTAINS(partly.out, "has no inputs");
    writeInputs("inputs/one", model, ModuleId{1}, 40);
    QCOMPARE(batch(command).status, 0);
  }

  void theRealRuntimesRunWhatItWrites_data() {
    QTest::addColumn<QString>("target");
    for (const char* target : {"litert", "micro", "ethos-u55-128", "onert"}) QTest::newRow(target) << target;
  }
  void theRealRuntimesRunWhatItWrites() {
    QFETCH(QString, target);
    if (!test::hasTargets()) QSKIP(test::kNoTargets);
    QStringList options{"--target", target, "--json", "-o", file(target == "onert" ? "t.circle" : "t.tflite")};
    if (target == "micro" || target.startsWith("ethos"))
      options += {"--integers-only", "--input-type", "int8", "--output-type", "integers"};
    const Outcome outcome = quantize(options, {QString("PASSLENS_PYTHON=") + test::targetsPython().c_str()});
    QVERIFY2(outcome.status == 0, outcome.err.c_str());
    const Json answer = outcome.json()["target"];
    QVERIFY2(answer["takes_all"] == true, outcome.out.c_str());
    if (!target.startsWith("ethos")) QVERIFY(answer["outputs"][0]["lowest_sqnr_db"] > 25);
  }
};

QTEST_GUILESS_MAIN(QuantizeCommandTest)
#include "QuantizeCommandTest.moc"
