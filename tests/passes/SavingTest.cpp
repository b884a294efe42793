#include <QtTest>

#include "core/formats/ModelFile.h"
#include "core/ir/Casting.h"
#include "core/support/Text.h"
#include "core/text/Printer.h"
#include "engine/timeline/Timeline.h"
#include "passes/saving/SaveStage.h"
#include "tests/support/Models.h"
#include "tests/support/Paths.h"
#include "tests/support/RandomGraph.h"

using namespace passlens;
using namespace passlens::engine;
using namespace passlens::passes;

namespace {

Model example(const std::string& pass) { return loadModel(test::sourcePath("resources/examples/" + pass + ".coco")); }
Model sample(const std::string& file) { return loadModel(test::sourcePath("resources/samples/" + file)); }
Model after(const Model& model, std::string_view pipeline) { return runPipeline(model, pipeline).result(); }

std::string versionsOf(const Model& model) {
  const Module& module = model[{0}];
  return join(module.program(), " ", [&](InstrId instr) { return std::to_string(cast<Eval>(module[instr]).version); });
}

}  // namespace

class SavingTest : public QObject {
  Q_OBJECT

  std::filesystem::path pathOf(const char* name) const { return folder_.filePath(name).toStdString(); }

  Model reopened(const Model& model, const char* name = "model.tflite") {
    notices_ = join(saveStage(model, pathOf(name)), "\n");
    return loadModel(pathOf(name));
  }

  std::uint64_t savedBytes(const Model& model) { return reopened(model).info().fileBytes; }

  QTemporaryDir folder_;
  std::string notices_;

private slots:
  void keepsTheInterfaceAndTheExtras() {
    const Model model = test::parseSound(R"(
      description "two heads"
      signature "serve" module 0 ("features" in0) -> ("second" out1, "first" out0)
      metadata "min_runtime_version" x"322e352e3000"
      module 0 "main" {
        input %x: f32[?,3]
        object %zero: f32[] = [0]
        %same: f32[?,3] = Add(%x, %zero)
        %custom: f32[?,3] = Custom{custom_code="Mystery", custom_options=x"00ff10"}(%same)
        %tanh: f32[?,3] = Tanh(%same)
        output %tanh
        output %custom
      })");
    const Model saved = reopened(after(model, "optimize"));
    QCOMPARE(test::operatorsOf(saved), "Mystery Tanh");
    for (const char* part : {R"(("features" in0) -> ("second" out1, "first" out0))", R"(in0 "x": f32[?,3])",
                             R"(out0 "tanh": f32[?,3])", R"(out1 "custom")", "00ff10", "322e352e3000", "two heads"}) {
      VERIFY_CONTAINS(printModel(saved), part);
    }
    QCOMPARE(saved.info().metadata.size(), 1);
  }

  void givesEachOperatorTheVersionThatItNeeds_data() {
    QTest::addColumn<QString>("text");
    QTest::addColumn<QString>("versions");
    QTest::newRow("float") << "input %x: f32[2] %y: f32[2] = Tanh(%x)" << "1";
    QTest::newRow("a higher one stays") << "input %x: f32[2] %y: f32[2] = Tanh(%x) version(2)" << "2";
    QTest::newRow("types") << R"(input %x: f32[2] %q: i8[2] quant(scale=[0.5], zero_point=[0]) = Quantize(%x)
        %w: i16[2] quant(scale=[0.5], zero_point=[0]) = Quantize(%q) %y: f32[2] = Dequantize(%w))"
                           << "1 2 3";
    QTest::newRow("rank") << R"(input %x: f32[1,1,1,2,2] object %p: i32[5] = [0, 1, 2, 4, 3]
        %y: f32[1,1,1,2,2] = Transpose(%x, %p))"
                          << "4";
    QTest::newRow("attributes and operands") << R"(input %x: f32[2,2] %a: f32[2,2] = FullyConnected(%x, %x, _)
        %b: f32[2,2] = FullyConnected{keep_num_dims=true}(%a, %x, _) %y: f32[2,2] = FullyConnected(%b, %x))"
                                             << "1 5 6";
    QTest::newRow("dilation") << R"(input %x: f32[1,3,3,1]
        %y: f32[1,3,3,1] = DepthwiseConv2D{padding=SAME, stride_h=1, stride_w=1, dilation_h_factor=2}(%x, %x))"
                              << "2";
    QTest::newRow("activation") << R"(input %x: f32[1,1,1,1] object %s: i32[4] = [1, 1, 1, 1]
        %y: f32[1,1,1,1] = ReLU(TransposeConv{padding=SAME, stride_h=1, stride_w=1}(%s, %x, %x)))"
                                << "4";
  }
  void givesEachOperatorTheVersionThatItNeeds() {
    QFETCH(QString, text);
    QFETCH(QString, versions);
    QCOMPARE(versionsOf(reopened(test::parseSound(text.toStdString() + "\noutput %y"))), versions.toStdString());
  }

  void keepsTheVersionsOfAConvertedModel() {
    for (const char* file : {"shapes_float.tflite", "shapes_int8.tflite"})
      QCOMPARE(versionsOf(reopened(sample(file))), versionsOf(sample(file)));
  }

  void circleOperatorsAreOnlyInCircleFiles_data() {
    QTest::addColumn<QString>("pass");
    QTest::addColumn<QString>("fused");
    QTest::newRow("instance norm") << "fuse-instance-norm" << "InstanceNorm+ReLU";
    QTest::newRow("RMS norm") << "fuse-rms-norm" << "RMSNorm";
    QTest::newRow("RoPE") << "fuse-rope" << "RoPE";
  }
  void circleOperatorsAreOnlyInCircleFiles() {
    QFETCH(QString, pass);
    QFETCH(QString, fused);
    const Model model = example(pass.toStdString());
    const char* pipeline = pass == "fuse-instance-norm" ? "fuse-instance-norm(always=true),optimize" : "optimize";
    const Model circle = reopened(after(reopened(model, "model.circle"), pipeline), "model.circle");
    QCOMPARE(test::operatorsOf(circle), fused.toStdString());
    VERIFY_EMPTY(notices_);

    const Model tflite = reopened(circle);
    VERIFY_CONTAINS(notices_, "written as ordinary operators");
    VERIFY_EMPTY(test::outputDifference(model, tflite));
    const Journal journal = runPipeline(tflite, pass.toStdString()).stages.back().journal;
    QVERIFY(journal.rewrites.empty());
    VERIFY_CONTAINS(journal.declines.at(0).reason, "only .circle has");
    QCOMPARE(test::operatorsOf(after(tflite, "fuse-circle-operators")), fused.toStdString());
  }

  void optimisingACircleFileMakesNothingThatOnertLacks() {
    for (const auto& [pass, fused] : {std::pair<std::string, std::string>{"fuse-instance-norm", "InstanceNorm"},
                                      {"fuse-prelu", "PReLU"},
                                      {"fuse-hard-swish", "HardSwish"}}) {
      const Model circle = reopened(example(pass), "model.circle");
      QVERIFY(test::operatorsOf(after(circle, "optimize")).find(fused) == std::string::npos);
      VERIFY_CONTAINS(runPipeline(circle, pass).stages.back().journal.declines.at(0).reason, "onert's CPU back end");
      VERIFY_CONTAINS(test::operatorsOf(after(circle, pass + "(always=true)")), fused);
    }
  }

  void namesACircleOperatorThatItCannotSpellOut() {
    const Model model = test::parseSound(R"(
      input %x: u8[1,2,4] quant(scale=[0.1], zero_point=[128])
      object %gamma: u8[1] quant(scale=[0.1], zero_point=[0]) = [10]
      %y: u8[1,2,4] quant(scale=[0.1], zero_point=[128]) = RMSNorm{epsilon=0.001}(%x, %gamma)
      output %y)");
    VERIFY_CONTAINS(test::errorOf([&] { reopened(model, "refused.tflite"); }), "RMSNorm");
    QVERIFY(!exists(pathOf("refused.tflite")));
  }

  void givesAConvolutionABias() {
    for (const char* name : {"model.tflite", "model.circle"})
      VERIFY_CONTAINS(printModel(reopened(example("add-missing-biases"), name)), "BiasAdd");
  }

  void narrowWeightsShrinkTheFileAndOptimisingKeepsThemNarrow() {
    const Model model = sample("shapes_unoptimised.tflite");
    const Model half = reopened(after(model, "weights-to-f16"));
    QVERIFY(half.info().fileBytes < savedBytes(model));
    QVERIFY(savedBytes(after(half, "optimize")) <= half.info().fileBytes);
    QVERIFY(savedBytes(after(model, "quantize-weights")) < half.info().fileBytes);
  }

  void quantisedWeightsMoveTheOutputsALittle() {
    const Model model = example("quantize-weights");
    const Model saved = reopened(after(model, "optimize,quantize-weights"));
    QVERIFY(!test::outputDifference(model, saved, 1e-4).empty());
    VERIFY_EMPTY(test::outputDifference(model, saved, 3e-2));
  }

  void randomGraphsKeepTheirValuesThroughBothFormats() {
    for (int seed = 0; seed < 20; ++seed) {
      const Model model = test::parseSound(test::randomGraph(3000 + seed));
      const Model circle = reopened(after(model, "optimize"), "model.circle");
      VERIFY_EMPTY(test::outputDifference(model, reopened(circle), 1e-3));
    }
  }
};

QTEST_APPLESS_MAIN(SavingTest)
#include "SavingTest.moc"
