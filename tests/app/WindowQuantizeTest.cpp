// Quantising in the window.
#include <QComboBox>
#include <QLabel>
#include <QMessageBox>
#include <QPushButton>

#include "core/formats/ModelFile.h"
#include "engine/quantize/Recipe.h"
#include "tests/app/WindowDriver.h"
#include "tests/support/Models.h"
#include "views/quantize/FrontierChart.h"

using namespace passlens;
using namespace passlens::app;
using passes::quantize::Precision;

class WindowQuantizeTest : public QObject, WindowDriver {
  Q_OBJECT

  template <class Widget>
  Widget* inPanel(const char* name) {
    return window_->findChild<QWidget*>("quantize")->findChild<Widget*>(name);
  }

  void answerDialog(const QString& leastSqnr = {}, const QString& mostSize = {}) {
    auto* dialog = window_->findChild<QDialog*>("quantize-dialog");
    QVERIFY(dialog && dialog->isVisible());
    dialog->findChild<QLineEdit*>("calibration")->setText(sample("shapes_pictures"));
    dialog->findChild<QLineEdit*>("least-sqnr")->setText(leastSqnr);
    dialog->findChild<QLineEdit*>("most-size")->setText(mostSize);
    click(dialog->findChild<QPushButton*>("start"));
  }

  /// Of the operator that came from this one of the file, on the stage on view.
  std::optional<Precision> precisionAt(std::int32_t origin) {
    for (const InstrId instr : shown().program()) {
      const auto precision = passes::quantize::precisionOf(shown(), *matchOperation(shown(), instr));
      if (precision && shown()[instr].origins == Origins{origin} &&
          infoOf(matchOperation(shown(), instr)->kind).kernelSlot())
        return precision;
    }
    return std::nullopt;
  }

private Q_SLOTS:
  void init() {
    showNewWindow();
    open(sample("shapes_float.tflite"));
  }

  void searchesKeepsOpensAndSaves() {
    choose({"Tools", "Quantise"});
    answerDialog();
    VERIFY_EMPTY(window_->problem().toStdString());
    VERIFY_CONTAINS(inPanel<QLabel>("summary")->text().toStdString(), "held-back inputs");
    QVERIFY(document().pipeline().contains("quantize-operators"));
    QCOMPARE(document().step().stage + 1, document().timeline()->stages.size());
    QVERIFY(canvas().heat().levels.size() > 1);
    QVERIFY(window_->findChild<QComboBox*>("colours")->findText("Sensitivity") > 0);

    auto* chart = inPanel<views::FrontierChart>("frontier");
    const std::size_t points = chart->pointCount();
    const QString searched = document().pipeline();
    const std::int32_t origin = shown()[selectFirst("DepthwiseConv2D")].origins.front();
    QVERIFY(precisionAt(origin) != Precision::Int16);
    choose({"Tools", "Keep in", "int16"});
    QCOMPARE(precisionAt(origin), Precision::Int16);
    QCOMPARE(chart->pointCount(), points + 1);
    VERIFY_CONTAINS(inPanel<QLabel>("details")->text().toStdString(), "Beside the last one");
    selectFirst("DepthwiseConv2D");
    choose({"Tools", "Keep in", "int16"});
    VERIFY_CONTAINS(window_->problem().toStdString(), "is int16 already");

    answerWith(folder_.filePath("out.tflite"));
    click(inPanel<QPushButton>("save"));
    VERIFY_EMPTY(test::outputDifference(document().snapshot()->model,
                                        loadModel(views::toPath(folder_.filePath("out.tflite"))), 0));
    answerWith(folder_.filePath("recipe.json"));
    click(inPanel<QPushButton>("save-recipe"));
    QCOMPARE(views::qt(engine::quantize::parseRecipe(contentOf("recipe.json").toStdString()).pipeline()),
             document().pipeline());

    click(inPanel<QPushButton>("back"));
    QCOMPARE(document().pipeline(), searched);
    click(chart, chart->placeOf(points - 1).toPoint());
    QVERIFY(document().pipeline() != searched);

    open(sample("shapes_unoptimised.tflite"));
    QCOMPARE(document().pipeline(), "default");
    QCOMPARE(chart->pointCount(), 0);
    VERIFY_EMPTY(window_->problem().toStdString());
  }

  void aRowOfCompareCanBeKeptBeforeAnySearch() {
    answerWith(sample("shapes_int8_bad.tflite"));
    choose({"Tools", "Compare values with", "Another model"});
    const std::int32_t origin = shown()[document().selectedInstr().second].origins.front();
    const QList<QAction*> actions = table("compare-ranking").actions();
    const auto keep = std::ranges::find_if(actions, [](const QAction* action) { return action->menu() != nullptr; });
    QVERIFY(keep != actions.end());
    (*keep)->menu()->actions()[1]->trigger();
    answerDialog();
    QCOMPARE(precisionAt(origin), Precision::Int16);
  }

  void asksBeforeSavingAModelThatMissesItsGoal() {
    choose({"Tools", "Quantise"});
    answerDialog("many");
    VERIFY_CONTAINS(window_->problem().toStdString(), "no number of decibels");
    choose({"Tools", "Quantise"});
    answerDialog({}, "100");
    VERIFY_CONTAINS(inPanel<QLabel>("details")->text().toStdString(), "The goal is missed");
    bool wasAsked = false;
    QTimer::singleShot(0, window_.get(), [&] {
      wasAsked = qobject_cast<QMessageBox*>(QApplication::activeModalWidget()) != nullptr;
      QApplication::activeModalWidget()->close();
    });
    click(inPanel<QPushButton>("save"));
    QVERIFY(wasAsked);
  }
};

QTEST_MAIN(WindowQuantizeTest)
#include "WindowQuantizeTest.moc"
