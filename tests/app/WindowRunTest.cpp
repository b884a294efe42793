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
#include "tests/app/WindowDriver.h"
#include "tests/support/Paths.h"
#include "tests/support/Zip.h"
#include "views/QtPaths.h"

using namespace passlens;
using namespace passlens::app;
using namespace passlens::views;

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
};

QTEST_MAIN(WindowRunTest)
#include "WindowRunTest.moc"
