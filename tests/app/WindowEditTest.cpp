// Edits, in batch mode and in the window, and the offers that the window makes around lowering.
#include <QComboBox>
#include <QLabel>
#include <QMessageBox>
#include <QPushButton>
#include <QtTest>

#include "app/window/tools/EditDialog.h"
#include "core/formats/ModelFile.h"
#include "core/text/Printer.h"
#include "tests/app/BatchDriver.h"
#include "tests/app/WindowDriver.h"
#include "tests/support/Models.h"
#include "views/compare/HistogramView.h"

using namespace passlens;
using namespace passlens::app;

class WindowEditTest : public QObject, WindowDriver, test::BatchDriver {
  Q_OBJECT

  QString model_;

  const Module& source() { return document().timeline()->source()[{0}]; }
  std::string inputName() { return source()[source().inputs()[0]].name; }
  EditDialog* dialog() {
    const QList<EditDialog*> dialogs = window_->findChildren<EditDialog*>();
    return dialogs.isEmpty() || !dialogs.last()->isVisible() ? nullptr : dialogs.last();
  }
  void type(const char* field, const QString& text) { dialog()->findChild<QLineEdit*>(field)->setText(text); }
  void apply() {
    QTest::keyClick(dialog(), Qt::Key_Return);
    settle();
  }

  void renameInput(const std::string& name) {
    document().edit({"rename", {{"from", "in0"}, {"to", name}}});
    settle();
  }

  /// Answers the next question, and then names the file if that is asked for.
  void answerQuestion(QMessageBox::StandardButton answer, const QString& target = {}) {
    QTimer::singleShot(0, window_.get(), [=, this] {
      auto* box = qobject_cast<QMessageBox*>(QApplication::activeModalWidget());
      QVERIFY(box);
      box->button(answer)->click();
      if (!target.isEmpty()) answerWith(target);
    });
  }

private slots:
  void init() {
    model_ = folder_.filePath("model.tflite");
    QFile::remove(model_);
    QVERIFY(QFile::copy(WindowDriver::sample("shapes_float.tflite"), model_));
    showNewWindow();
    open(model_);
  }
  void cleanup() { window_.reset(); }

  void theCommandEditsInOrderAndWritesNothingThatItRefuses() {
    const Shape old = source()[source().inputs()[0]].nominalShape();
    const Outcome outcome = batch({"edit", model_, "-o", file("out.tflite"), "--rename", "in0=image", "--batch-size",
                                   "2", "--add-output", "#0=first", "--output-order", "first", "--json"});
    QVERIFY2(outcome.status == 0, outcome.err.c_str());
    QVERIFY(outcome.json()["edits"][1]["check"]["outcome"] == "passed");
    const Model saved = loadModel(path("out.tflite"));
    QCOMPARE(saved[{0}][InputId{0}].name, "image");
    QCOMPARE(saved[{0}][InputId{0}].shape, (Shape{2, old[1], old[2], old[3]}));
    QCOMPARE(saved[{0}][OutputId{0}].name, "first");

    const QString mixing = write(
        "mixing.coco", "module { input %x: f32[2,3] object %a: i32[] = [0] %y: f32[2,3] = Cumsum(%x, %a) output %y }");
    const QStringList doubling{"edit", mixing, "-o", file("no.tflite"), "--shape", "4,3"};
    QCOMPARE(batch(doubling).status, 1);
    QCOMPARE(batch({"edit", model_, "-o", file("no.tflite"), "--rename", "image"}).status, 2);
    QCOMPARE(batch({"edit", model_, "-o", file("no.tflite")}).status, 2);
    QCOMPARE(batch({"edit", model_, "-o", model_, "--rename", "in0=x"}).status, 2);
    QVERIFY(!exists(path("no.tflite")));
    QCOMPARE(batch(doubling + QStringList{"--no-check"}).status, 0);
  }

  void anEditIsAStageWithADiffThatThePipelineStartsFrom() {
    const std::string opened = printModel(document().snapshot()->model);
    const std::size_t stages = document().timeline()->stages.size();
    selectFirst("Softmax");
    choose({"Edit", "Bypass"});
    QCOMPARE(document().step(), engine::Moment{1});
    QCOMPARE(document().timeline()->stages.size(), stages + 1);
    QVERIFY(!scene().changed.empty());
    QVERIFY(window_->windowTitle().contains('*'));
    QVERIFY(test::operatorsOf(document().timeline()->result()).find("Softmax") == std::string::npos);

    // The check of values is of the pipeline alone.
    choose({"Debug", "Check values"});
    QCOMPARE(window_->problem(), "");
    document().setPipeline("optimize");
    settle();
    QCOMPARE(document().snapshot()->stage().pass, "bypass");

    choose({"Edit", "Undo bypass"});
    QCOMPARE(printModel(document().snapshot()->model), opened);
    QVERIFY(!document().hasUnsavedEdits());
    choose({"Edit", "Redo bypass"});
    QCOMPARE(document().snapshot()->stage().pass, "bypass");
  }

  void aDialogKeepsARefusalAndRunsFollowTheNewShape() {
    choose({"Edit", "Shapes"});
    type("shape0", "1, 2");
    apply();
    VERIFY_CONTAINS(dialog()->findChild<QLabel*>("outcome")->text().toStdString(), "cannot become [1,2]");
    QVERIFY(document().edits().empty());
    type("shape0", "");
    type("batch", "3");
    apply();
    QVERIFY(!dialog());
    for (const auto& [stage, rows] : {std::pair(std::size_t{1}, 3), {SIZE_MAX, 3}, {0, 1}}) {
      document().goTo({stage});
      settle();
      document().run();
      settle();
      QCOMPARE(document().lastRun()->result.outputs[0]->shape[0], rows);
    }
  }

  void everyDialogMakesItsEdit() {
    openText(
        "coco 1 signature \"a\" module 0 (\"x\" in0) -> (\"y\" out0) signature \"b\" module 1 (\"x\" in0) -> (\"y\" "
        "out0)"
        "module { input %x: f32[1,2,5,5] input %z: f32[1] object %c: f32[] = [1] %s: f32[1,2,5,5] = Add(%x, %c)"
        "  %y: f32[1,2,5,5] = Mul(%s, %z) output %y }"
        "module { input %x: f32[1] %y: f32[1] = Neg(%x) output %y }");
    const auto makes = [&](const char* item, const std::function<void()>& fill, const char* shown) {
      choose({"Edit", item});
      if (dialog()) fill(), apply();
      QVERIFY2(!dialog() && window_->problem().isEmpty(), item);
      VERIFY_CONTAINS(printModel(document().timeline()->source()), shown);
    };
    selectFirst("Add");
    makes("Rename", [&] { type("to", "sum"); }, "\"sum\"");
    makes("Replace a constant", [&] { type("source", "[2.5]"); }, "2.5");
    makes("Change an attribute", [&] { type("value", "RELU"); }, "ReLU(");
    makes("Make it an output", {}, "\"sum\" out1");
    makes(
        "Order of the outputs", [&] { click(dialog()->findChild<QPushButton*>("down")); },
        "(\"sum\" out1, \"y\" out0)");
    makes("Take NHWC", [] {}, "f32[1,5,5,2]");
    makes(
        "Type of the outputs",
        [&] {
          dialog()->findChild<QComboBox*>("type")->setCurrentText("int8");
          type("range", "-1, 1");
        },
        "Quantize(");
    makes("Keep one signature", [&] { dialog()->findChild<QComboBox*>("signature")->setCurrentText("b"); }, "Neg(");
    QCOMPARE(document().edits().size(), 8U);
    QCOMPARE(document().timeline()->source().modules().size(), 1U);
  }

  void unsavedEditsGoOnlyAfterAQuestion() {
    renameInput("mine");
    const QString other = WindowDriver::sample("shapes_int8.tflite");
    answerQuestion(QMessageBox::Cancel);
    open(other);
    answerQuestion(QMessageBox::Cancel);
    choose({"File", "Close"});
    answerQuestion(QMessageBox::Cancel);
    QVERIFY(!window_->close());
    QCOMPARE(inputName(), "mine");

    // A model that cannot be opened takes nothing away.
    answerQuestion(QMessageBox::Discard);
    open(folder_.filePath("missing.tflite"));
    QVERIFY(document().hasUnsavedEdits());

    answerQuestion(QMessageBox::Save, folder_.filePath("kept.tflite"));
    open(other);
    QTRY_COMPARE(document().file(), other);
    QVERIFY(document().edits().empty());
    QCOMPARE(loadModel(views::toPath(folder_.filePath("kept.tflite")))[{0}][InputId{0}].name, "mine");

    settle();
    renameInput("again");
    answerQuestion(QMessageBox::Discard);
    QVERIFY(window_->close());
  }

  void aReloadMakesTheEditsAgainUnlessTheFileHasThem() {
    document().edit({"rename", {{"from", inputName()}, {"to", "mine"}}});
    settle();
    document().reload();
    settle();
    QCOMPARE(inputName(), "mine");
    QVERIFY(document().hasUnsavedEdits());

    document().saveEdits(model_);
    QTRY_VERIFY(document().edits().empty() && document().timeline()->edits == 0);
    settle();
    QCOMPARE(inputName(), "mine");

    QTRY_VERIFY(document().canEdit());
    document().edit({"rename", {{"from", "mine"}, {"to", "ours"}}});
    settle();
    writeFile(views::toPath(model_), readFile(views::toPath(WindowDriver::sample("shapes_float.tflite"))).text());
    QTRY_VERIFY_WITH_TIMEOUT(window_->problem().contains("edit 1 does not fit"), kPatience);
    QCOMPARE(inputName(), "ours");
  }

  void aLoweredStageOffersTheLastThatCanBeSaved() {
    open(WindowDriver::sample("shapes_unoptimised.tflite"));
    choose({"Passes", "Last stage"});
    document().saveStage(folder_.filePath("lowered.tflite"));
    settle();
    VERIFY_CONTAINS(window_->problem().toStdString(), "This stage is lowered");
    QVERIFY(contentOf("lowered.tflite").isEmpty());
    click(window_->findChild<QPushButton*>("remedy"));
    QVERIFY(!window_->problem().contains("lowered"));
    VERIFY_EMPTY(test::outputDifference(document().timeline()->source(),
                                        loadModel(views::toPath(folder_.filePath("lowered.tflite")))));
  }

  void theLoweringViewAndTheMemoryPanelOfferTheJump() {
    document().setPipeline("optimize");
    window_->showPanel("memory");
    settle();
    auto* inMemory = window_->findChild<QPushButton*>("go-past-memory-planning");
    auto* inGraph = window_->findChild<QPushButton*>("go-past-scheduling");
    QVERIFY(inMemory->isVisible() && !inGraph->isVisible());
    window_->graph().setView(views::graphViewNamed("lowering"));
    settle();
    QVERIFY(inGraph->isVisible());
    click(inMemory);
    QCOMPARE(document().snapshot()->stage().pass, "global-data-generation");
    QVERIFY(!inMemory->isVisible() && !inGraph->isVisible());
  }

  void aMaskInOneBinIsDrawnAsOneBar() {
    const std::vector<double> mask{1, 1, 1, -INFINITY};
    engine::compare::PairedHistogram histogram({1, 1}, nullptr);
    histogram.add(0, mask, {1, 1});
    const views::HistogramPlot plot = views::plotOf(histogram);
    QCOMPARE(plot.notes, std::vector<std::string>{"25% of A is inf or NaN"});
    QVERIFY(plot.heights[0].size() > 10 && plot.low < 1 && plot.high > 1);
    QCOMPARE(std::ranges::count(plot.heights[0], 0.0) + 1, std::ssize(plot.heights[0]));
  }
};

QTEST_MAIN(WindowEditTest)
#include "WindowEditTest.moc"
