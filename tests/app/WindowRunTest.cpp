// Running a model in the window, and looking at its values.
#include <QCheckBox>
#include <QComboBox>
#include <QLabel>
#include <QLineEdit>
#include <QPushButton>
#include <QSpinBox>
#include <QTableView>
#include <QTest>

#include "core/formats/Npy.h"
#include "core/ir/Queries.h"
#include "core/support/Text.h"
#include "passes/Samples.h"
#include "passes/pipelines/AddedPasses.h"
#include "tests/app/WindowDriver.h"
#include "tests/support/Paths.h"
#include "tests/support/TinyLanguageModel.h"
#include "tests/support/Zip.h"
#include "views/QtPaths.h"

using namespace passlens;
using namespace passlens::app;
using namespace passlens::views;

namespace {

/// Declines with the value that the sample gives the first result.
class SeeSamples final : public passes::Pass {
public:
  SeeSamples() : Pass({"see-samples", "", passes::Exactness::Exact}) {}
  void run(passes::PassContext& context) const override {
    std::string seen = "random";
    const std::array watch{Location{{0}, objectsWritten(context.model()[{0}], InstrId{0})[0]}};
    if (context.samples->areGiven()) {
      context.samples->observe(context.model(), watch, [&](std::size_t, const Location&, const TensorRef& value) {
        seen = std::to_string(static_cast<int>(value.toTensor().as<float>()[0]));
      });
    }
    context.rewriter.decline({{0}, InstrId{0}}, seen);
  }
};

}  // namespace

class WindowRunTest : public QObject, WindowDriver {
  Q_OBJECT

  Heat colourBy(const char* measure) {
    window_->findChild<QComboBox*>("colours")->setCurrentText(measure);
    settle();
    return canvas().heat();
  }

private slots:
  void init() { showNewWindow(); }
  void cleanup() { window_.reset(); }

  void showsWeightsAtOnceAndActivationsAfterARun() {
    drop(sample("shapes_int8.tflite"));
    window_->showPanel("values");
    const int conv = firstCard("Conv2D");
    const auto* values = window_->findChild<QTableView*>("values");
    click(&canvas(), metrics::rowRect(scene().cards[conv], canvas().cardRect(conv), 0).center().toPoint());
    QVERIFY(values->isVisible());
    QCOMPARE(values->model()->rowCount(), 3);
    click(&canvas(), headerOf(conv));
    QVERIFY(!values->isVisible());

    drop(sample("shapes_input.png"));
    window_->showPanel("values");
    settle();
    QVERIFY(values->isVisible() && values->model()->rowCount() > 3);
    QVERIFY(window_->findChild<QLabel*>("statistics")->text().contains("Saturated"));
  }

  void showsAFloat16WeightWithoutARun() {
    openText(R"(module { input %x: f32[2] object %h: f16[2] = [0.5, -3] %w: f32[2] = Dequantize(%h)
      %y: f32[2] = Mul(%x, %w) output %y })");
    window_->showPanel("values");
    const int mul = firstCard("Mul");
    click(&canvas(), metrics::rowRect(scene().cards[mul], canvas().cardRect(mul), 0).center().toPoint());
    QCOMPARE(window_->findChild<QTableView*>("values")->model()->index(0, 1).data(), "-3");
  }

  void everyInputCanBeGiven() {
    std::string inputs;
    for (int index = 0; index < 600; ++index) inputs += "input %x" + std::to_string(index) + ": f32[1] ";
    openText("module { " + inputs + "%y: f32[1] = Sub(%x70, %x300) output %y }");
    const auto array = [](float value) { return writeNpy(makeTensor<float>(ElementType::Float32, {1}, {value})); };
    test::writeZip(toPath(folder_.filePath("late.npz")), {{"x70.npy", array(7)}, {"x300.npy", array(2)}});
    drop(folder_.filePath("late.npz"));
    QCOMPARE(document().lastRun()->result.outputs[0]->as<float>()[0], 5.F);

    auto* more = window_->findChild<QPushButton*>("more-inputs");
    while (!more->isHidden()) more->click();
    QVERIFY(window_->findChild<QLineEdit*>("input599"));
  }

  void takesArchivesAndConstantsAndKeepsState() {
    openText(R"(module { input %a: f32[1,1] input %b: f32[1,1]
      object %one: f32[1,1] = [1] object %zero: f32[1] = [0] object %sum: f32[1,1] variable
      %x: f32[1,1] = Sub(%a, %b) %y: f32[1,1] = RNN(%x, %one, %one, %zero, %sum) output %y })");
    const auto array = [](float value) { return writeNpy(makeTensor<float>(ElementType::Float32, {1, 1}, {value})); };
    const auto output = [&] { return document().lastRun()->result.outputs[0]->as<float>()[0]; };
    test::writeZip(toPath(folder_.filePath("both.npz")), {{"a.npy", array(7)}, {"b.npy", array(2)}});
    drop(folder_.filePath("both.npz"));
    QCOMPARE(output(), 5.F);

    auto* second = window_->findChild<QLineEdit*>("input1");
    second->selectAll();
    QTest::keyClicks(second, "0.5");
    window_->findChild<QSpinBox*>("runs")->setValue(2);
    click(window_->findChild<QPushButton*>("run"));
    QCOMPARE(output(), 6.5F);
    click(window_->findChild<QCheckBox*>("keep-state"), {8, 8});
    click(window_->findChild<QPushButton*>("run"));
    QCOMPARE(output(), 13.F);
  }

  void carriesOutputsAndDecodesAPrompt() {
    openText(
        "coco 1 signature \"count\" module 0 (\"n\" in0) -> (\"n\" out0) "
        "module { input %n: f32[1] object %one: f32[1] = [1] %m: f32[1] = Add(%n, %one) output %m }");
    window_->findChild<QSpinBox*>("runs")->setValue(3);
    window_->findChild<QCheckBox*>("carry")->setChecked(true);
    click(window_->findChild<QPushButton*>("run"));
    QCOMPARE(document().lastRun()->result.outputs[0]->as<float>()[0], 3.F);
    QVERIFY(window_->findChild<QLineEdit*>("prompt")->isHidden());

    openText(test::TinyLanguageModel().text().c_str());
    window_->findChild<QLineEdit*>("prompt")->setText("3, 1, 4");
    window_->findChild<QSpinBox*>("new-tokens")->setValue(5);
    click(window_->findChild<QPushButton*>("run"));
    const auto run = document().lastRun();
    const std::span<const float> logits = run->result.outputs[2]->as<float>();
    QCOMPARE(run->generation->tokens.back(), std::ranges::max_element(logits) - logits.begin());
    QCOMPARE(run->inputs[1].as<std::int32_t>()[0], 6);
    QVERIFY(textOf("results").contains("5 tokens in 6 steps"));
  }

  void showsThePictureAsItWasResized() {
    open(sample("shapes_float.tflite"));
    QVERIFY(textOf("inspector").contains("Graph and names"));
    QImage wide(300, 100, QImage::Format_RGB32);
    wide.fill(Qt::white);
    QVERIFY(wide.save(folder_.filePath("wide.png")));
    for (const auto& [resizing, corner] : {std::pair("Centre crop", Qt::white), {"Letterbox", Qt::black}}) {
      window_->findChild<QComboBox*>("resizing0")->setCurrentText(resizing);
      drop(folder_.filePath("wide.png"));
      QCOMPARE(document().lastRun()->picture.pixelColor(0, 0), QColor(corner));
      QCOMPARE(document().lastRun()->inputs[0].as<float>()[0], corner == Qt::white ? 1.F : -1.F);
    }
  }

  void coloursByRange() {
    openText(R"(module { input %x: f32[2] object %k: f32[2] = [1, 5] object %m: f32[2] = [0, -5]
      %a: f32[2] = Mul(%x, %k) %b: f32[2] = Add(%a, %m) output %b })");
    QCOMPARE(colourBy("Range").highest, "not run yet");
    window_->findChild<QLineEdit*>("input0")->setText("2");
    press(Qt::Key_R, Qt::ControlModifier);
    QCOMPARE(canvas().heat().highest, "range 8");
    QCOMPARE(canvas().heat().byCard[firstCard("Mul")], 1.F);
    QCOMPARE(canvas().heat().byCard[firstCard("Add")], 3.F / 8);
  }

  void coloursByErrorAgainstTheModelAsOpened() {
    document().setPipeline("quantize-weights");
    open(qt(test::sourcePath("resources/examples/quantize-weights.coco").string()));
    window_->findChild<QComboBox*>("backend")->setCurrentText("reference");
    press(Qt::Key_R, Qt::ControlModifier);
    QCOMPARE(colourBy("Error").highest, "error 0");
    press(Qt::Key_End, Qt::ControlModifier);
    QCOMPARE(std::ranges::max(canvas().heat().byCard), 1.F);
    QCOMPARE(canvas().heat().byCard[scene().cardFor(shown().inputs()[0])], 0.F);
  }

  void cancelsMeasuring() {
    open(sample("shapes_float.tflite"));
    press(Qt::Key_R, Qt::ControlModifier);
    auto* colours = window_->findChild<QComboBox*>("colours");
    colours->setCurrentText("Error");
    window_->findChild<QPushButton*>("cancel")->click();
    settle();
    QCOMPARE(colours->currentText(), "Category");
    QVERIFY(canvas().heat().byCard.empty());
  }

  void runningAgainRepeatsOnlyTheInference() {
    open(sample("shapes_unoptimised.tflite"));
    press(Qt::Key_End, Qt::ControlModifier);
    const std::shared_ptr<const engine::Timeline> timeline = document().snapshot()->timeline;
    document().offerInput(sample("shapes_input.png"));
    for (const int passesBack : {0, 4}) {
      for (int pass = 0; pass < passesBack; ++pass) press(Qt::Key_B);
      if (passesBack) press(Qt::Key_B, Qt::ShiftModifier);
      press(Qt::Key_R, Qt::ControlModifier);
      const std::shared_ptr<const RunReport> first = document().lastRun();
      press(Qt::Key_R, Qt::ControlModifier);
      const RunReport& second = *document().lastRun();
      QVERIFY(&second != first.get());
      QVERIFY(second.result.lowered.isCopyOf(first->result.lowered));
      QCOMPARE(second.inputs[0].as<float>().data(), first->inputs[0].as<float>().data());
      QCOMPARE(second.picture.cacheKey(), first->picture.cacheKey());
      QCOMPARE(second.result.outputs[0]->data, first->result.outputs[0]->data);
    }
    QCOMPARE(document().timeline(), timeline.get());
  }

  void theResultComesBeforeTheSteadyProfile() {
    open(sample("shapes_float.tflite"));
    std::vector<int> runs;
    for (const auto change : {&Document::runChanged, &Document::profileSteadied})
      connect(&document(), change, this, [&] { runs.push_back(document().lastRun()->profileRuns); });
    press(Qt::Key_R, Qt::ControlModifier);
    document().disconnect(this);
    QCOMPARE(runs.size(), 2);
    QVERIFY(runs[0] == 1 && runs[1] > 1);
  }

  void closingAModelFreesItsSession() {
    open(sample("shapes_float.tflite"));
    press(Qt::Key_R, Qt::ControlModifier);
    colourBy("Error");
    window_->showPanel("values");
    selectFirst("Conv2D");
    const std::weak_ptr<engine::SessionCache> sessions = document().lastRun()->sessions;
    document().close();
    QTRY_VERIFY(sessions.expired());
  }

  void passesGetTheGivenInputsAsSamples() {
    static const SeeSamples kSeeSamples;
    passes::addPass(kSeeSamples);
    document().setPipeline("see-samples");
    openText("module { input %a: f32[1] %b: f32[1] = Neg(%a) output %b }");
    const auto seen = [&] { return document().timeline()->stages.at(1).journal.declines.at(0).reason; };
    QCOMPARE(seen(), "random");
    auto* input = window_->findChild<QLineEdit*>("input0");
    input->setText("2");
    document().setPipeline("see-samples,remove-dead");
    settle();
    QCOMPARE(seen(), "-2");

    const std::shared_ptr<const engine::Timeline> timeline = document().snapshot()->timeline;
    press(Qt::Key_R, Qt::ControlModifier);
    QCOMPARE(document().timeline(), timeline.get());
    input->setText("3");
    press(Qt::Key_R, Qt::ControlModifier);
    QCOMPARE(seen(), "-3");
  }

  void tellsOfMemoryPlainKernelsAndFusedGroups() {
    openText("module { input %a: f32[8] input %b: f32[8] %c: f32[8] = Atan2(%a, %b) output %c }");
    press(Qt::Key_End, Qt::ControlModifier);
    press(Qt::Key_R, Qt::ControlModifier);
    const QString page = textOf("results");
    QVERIFY2(page.contains(qt(sizeText(document().lastRun()->result.memory.total())) + " in all"), qPrintable(page));
    QVERIFY2(page.contains("Tensors") && page.section("PLAIN KERNELS", 1).contains("Atan2"), qPrintable(page));
    selectFirst("Atan2");
    QVERIFY(textOf("inspector").contains("plain"));

    open(sample("shapes_float.tflite"));
    press(Qt::Key_End, Qt::ControlModifier);
    selectFirst("Conv2D");
    QVERIFY(textOf("inspector").section("ONE KERNEL WITH", 1).section("ATTRIBUTES", 0, 0).contains("DepthwiseConv2D"));
  }
};

QTEST_MAIN(WindowRunTest)
#include "WindowRunTest.moc"
