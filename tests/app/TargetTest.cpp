// The commands that ask a target, against the real runtimes that scripts/install-targets.sh installs.
#include <QtTest>

#include "tests/app/BatchDriver.h"
#include "tests/support/InstalledTargets.h"

using namespace passlens;
using namespace passlens::test;

namespace {

/// LiteRT aborts when it prepares the Add, whose output scale is far too small.
constexpr std::string_view kAborting = R"(module {
  input %x: i8[1,4] quant(scale=[0.5], zero_point=[0])
  %a: i8[1,4] quant(scale=[0.5], zero_point=[0]) = ReLU(%x)
  %b: i8[1,4] quant(scale=[0.000000001], zero_point=[0]) = Add(%a, %a)
  %y: f32[1,4] = Dequantize(%b)
  output %y
})";

constexpr std::string_view kFloatIsland = R"(module {
  input %x: i8[1,4] quant(scale=[0.5], zero_point=[0])
  %a: i8[1,4] quant(scale=[0.5], zero_point=[0]) = Add(%x, %x)
  %b: f32[1,4] = Dequantize(%a)
  %y: f32[1,4] = Sin(%b)
  output %y
})";

std::vector<std::string> operatorsIn(const Json& list) {
  std::vector<std::string> names;
  for (const Json& each : list) names.push_back(each["operator"]);
  return names;
}

}  // namespace

class TargetTest : public QObject, BatchDriver {
  Q_OBJECT

  static Outcome ask(const QStringList& arguments) {
    QStringList environment{"PATH=" + qEnvironmentVariable("PATH")};
    for (const auto& [name, value] : targetsEnvironment()) environment += (name + '=' + value).c_str();
    return batch(arguments + QStringList{"--json"}, environment);
  }

  static QString example(const char* name) { return (sourcePath("resources/examples") / name).c_str(); }

  static bool microLoads(const QString& model, int arenaBytes) {
    QProcess python;
    python.start(targetsPython().c_str(),
                 {"-c",
                  "import sys; from tflite_micro.python.tflite_micro import "
                  "runtime\nruntime.Interpreter.from_file(sys.argv[1], arena_size=int(sys.argv[2]))",
                  model, QString::number(arenaBytes)});
    return python.waitForFinished(100'000) && python.exitStatus() == QProcess::NormalExit && python.exitCode() == 0;
  }

private slots:
  void init() {
    const bool needsGpu = QByteArray(QTest::currentTestFunction()).contains("Gpu");
    if (!(needsGpu ? hasGpuTarget() : hasTargets())) QSKIP(kNoTargets);
  }

  void givesTheOutputsThatPassLensDoes_data() {
    QTest::addColumn<QString>("target");
    QTest::addColumn<QString>("model");
    QTest::newRow("litert") << "litert" << sample("shapes_float.tflite");
    QTest::newRow("micro") << "micro" << sample("shapes_float.tflite");
    QTest::newRow("onert") << "onert" << sample("shapes_float.tflite");
  }

  void givesTheOutputsThatPassLensDoes() {
    QFETCH(QString, target);
    QFETCH(QString, model);
    const Outcome asked = ask({"target", model, "--target", target});
    QCOMPARE(asked.status, 0);
    QVERIFY(asked.json()["runs"] == true && asked.json()["rejected"].empty());
    QCOMPARE(asked.json().contains("median_ms"), target != "micro");
    const Outcome compared = ask({"compare", model, "--against", target, "--input", sample("shapes_input.png")});
    QVERIFY2(compared.status == 0, compared.out.c_str());
    // onert gives wrong values for inner tensors that are made outputs, which must not be blamed on their operators.
    const Json tensors = compared.json()["tensors"];
    QCOMPARE(tensors.size(), 11U);
    for (const Json& tensor : tensors) QVERIFY2(tensor["own"]["sqnr_db"] > 80, tensor.dump().c_str());
  }

  void saysHowToInstallAMissingTarget() {
    // Without `site`, a Python sees none of the packages that are installed.
    const QString bare = write("bare python", "#!/bin/sh\nexec '" + targetsPython().string() + "' -S \"$@\"\n");
    QFile::setPermissions(bare, QFile::ReadOwner | QFile::ExeOwner);
    const Outcome asked =
        batch({"target", sample("shapes_int8.tflite"), "--target", "micro"}, {"PASSLENS_PYTHON=" + bare});
    QCOMPARE(asked.status, 3);
    QVERIFY2(asked.err.find("-m pip install tflite-micro") != std::string::npos, asked.err.c_str());
    QCOMPARE(ask({"target", sample("shapes_int8.tflite"), "--target", "tpu"}).status, 2);
  }

  void givesTheLeastArenaInWhichMicroLoads() {
    const Json answer = ask({"target", sample("shapes_int8.tflite"), "--target", "micro"}).json();
    const int arena = answer["arena_bytes"];
    QVERIFY(microLoads(sample("shapes_int8.tflite"), arena));
    QVERIFY(!microLoads(sample("shapes_int8.tflite"), arena - 16));
    int parts = 0;
    for (const Json& part : answer["arena_parts"]) parts += part["bytes"].get<int>();
    QCOMPARE(parts, arena);
    QVERIFY(answer["op_resolver"].get<std::string>().find("resolver.AddDepthwiseConv2D();") != std::string::npos);
  }

  void namesEveryOperatorThatMicroLacks() {
    const Outcome asked = ask({"target", example("order-for-memory.coco"), "--target", "micro"});
    QCOMPARE(asked.status, 1);
    QVERIFY(asked.json()["runs"] == false);
    QVERIFY(operatorsIn(asked.json()["rejected"]) == (std::vector<std::string>{"Tile", "Tile"}));
  }

  void roundsWeightsOnlyIfMicroNeedsThat() {
    for (const char* pass : {"uint8-to-int8", "requantize-to-int8"}) {
      const Outcome fitted = ask({"passes", example((std::string(pass) + ".coco").c_str()), "--target", "micro"});
      QVERIFY2(fitted.status == 0, fitted.out.c_str());
      const Json fitting = fitted.json()["target"];
      QVERIFY(fitting["before"]["runs"] == false && fitting["sqnr_db"] > 20);
      QCOMPARE(fitting["notes"].dump().find("requantize") != std::string::npos, pass[0] == 'r');
    }
  }

  void namesWhatVelaLeavesOnTheCpu() {
    const Outcome asked = ask({"target", write("island.coco", kFloatIsland), "--target", "ethos-u55-128"});
    QVERIFY2(asked.status == 1, asked.out.c_str());
    QVERIFY(operatorsIn(asked.json()["rejected"]) == (std::vector<std::string>{"Dequantize", "Sin"}));
    QVERIFY(asked.json()["partitions"][0]["place"] == "NPU" && asked.json()["npu_cycles"] > 0);
    QCOMPARE(ask({"compare", file("island.coco"), "--against", "ethos-u55-128"}).status, 3);
  }

  void blamesAnAbortOnItsOperatorAndReducesIt() {
    const Outcome asked = ask({"target", write("aborts.coco", kAborting), "--target", "litert"});
    QVERIFY2(asked.status == 1, asked.out.c_str());
    QVERIFY(operatorsIn(asked.json()["rejected"]) == std::vector<std::string>{"Add"});
    QVERIFY(asked.json()["rejected"][0]["reason"].get<std::string>().find("signal") != std::string::npos);

    const Outcome reduced = ask({"reduce", file("aborts.coco"), "--against", "litert", "-o", file("small.tflite")});
    QVERIFY2(reduced.status == 0, reduced.out.c_str());
    const Outcome again = ask({"target", file("small.tflite"), "--target", "litert"});
    QVERIFY(operatorsIn(again.json()["rejected"]) == std::vector<std::string>{"Add"});
    QVERIFY(reduced.json()["operators"] == 1);
  }

  void checksATargetAndItsBudgets() {
    const auto statusWith = [&](const char* model, const Json& rule) {
      const QString rules = write("rules.json", Json{{"version", 1}, {"targets", {rule}}}.dump());
      return ask({"check", sample(model), "--rules", rules}).status;
    };
    QCOMPARE(statusWith("shapes_int8.tflite", {{"name", "micro"}, {"budgets", {{"arena_bytes", 40'000}}}}), 0);
    QCOMPARE(statusWith("shapes_int8.tflite", {{"name", "micro"}, {"budgets", {{"arena_bytes", 20'000}}}}), 1);
    QCOMPARE(statusWith("shapes_int8.tflite", {{"name", "micro"}, {"budgets", {{"sram_bytes", 20'000}}}}), 3);
    QCOMPARE(statusWith("shapes_float.tflite", {{"name", "ethos-u55-128"}}), 1);
  }

  void fitsWhatTheGpuRejects() {
    const QString model = sample("shapes_float_gather.tflite");
    const Outcome before = ask({"target", model, "--target", "litert-gpu"});
    QCOMPARE(before.status, 1);
    QVERIFY(operatorsIn(before.json()["rejected"]) == std::vector<std::string>{"GatherND"});
    QVERIFY(before.json()["partitions"].size() == 2 && before.json()["transfers"].size() == 1);

    const Outcome fitted = ask({"passes", model, "--target", "litert-gpu", "--verify", "-o", file("fitted.tflite")});
    QCOMPARE(fitted.status, 0);
    QVERIFY(fitted.json()["target"]["sqnr_db"] > 100);
    QCOMPARE(ask({"target", file("fitted.tflite"), "--target", "litert-gpu"}).status, 0);
  }

  void tellsAMissingGpuFromARefusal() {
    const Outcome asked =
        batch({"target", sample("shapes_float.tflite"), "--target", "litert-gpu"},
              {"PASSLENS_PYTHON=" + QString(targetsPython().c_str()), "VK_ICD_FILENAMES=" + file("no driver.json")});
    QVERIFY2(asked.status == 3 && asked.err.find("no GPU") != std::string::npos, (asked.out + asked.err).c_str());
  }

  void findsAndMendsAnOverflowOnTheGpu() {
    const auto compare = [](const QString& model) {
      return ask({"compare", model, "--against", "litert-gpu", "--float16", "--min-sqnr", "30"});
    };
    const Outcome before = compare(example("rescale-norms.coco"));
    QCOMPARE(before.status, 1);
    const std::string worst = before.json()["worst"].dump();
    QVERIFY2(
        worst.find("SquaredDifference") != std::string::npos && worst.find("float16 overflow") != std::string::npos,
        worst.c_str());

    QCOMPARE(ask({"passes", example("rescale-norms.coco"), "--target", "litert-gpu", "-o", file("safe.tflite")}).status,
             0);
    QCOMPARE(compare(file("safe.tflite")).status, 0);
  }
};

QTEST_GUILESS_MAIN(TargetTest)
#include "TargetTest.moc"
