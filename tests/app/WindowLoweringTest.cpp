// Back ends, memory and profiles in the window.
#include <QComboBox>
#include <QPlainTextEdit>
#include <QTableView>
#include <QTest>
#include <QTextBlock>

#include "core/formats/Files.h"
#include "core/ir/Statistics.h"
#include "tests/app/WindowDriver.h"
#include "tests/support/Backends.h"
#include "views/QtPaths.h"
#include "views/panels/ChartPanel.h"

using namespace passlens;
using namespace passlens::app;
using namespace passlens::views;

class WindowLoweringTest : public QObject, WindowDriver {
  Q_OBJECT

  void clickBox(const char* name) {
    auto* panel = window_->findChild<ChartPanel*>(name);
    const auto& boxes = panel->chart().lanes.at(test::kCpu).boxes;
    const Chart::Box box =
        std::ranges::max(boxes, {}, [](const Chart::Box& each) { return each.area.width() * each.area.height(); });
    click(panel, panel->boxRect(test::kCpu, box).center().toPoint());
    QCOMPARE(document().selection(), box.where);
  }

private slots:
  void init() { showNewWindow(); }
  void cleanup() { window_.reset(); }

  void marksTheCallOfTheSelectionAndExportsIt() {
    open(sample("shapes_int8.tflite"));
    window_->showPanel("code");
    settle();
    selectFirst("Softmax");
    const QList<QTextEdit::ExtraSelection> marks = window_->findChild<QPlainTextEdit*>("code-text")->extraSelections();
    QVERIFY(marks.size() >= 2);
    QVERIFY(marks[0].cursor.block().text().contains("Softmax"));

    answerWith(folder_.path());
    choose({"File", "Export as C++"});
    QVERIFY(contentOf("model_shapes_int8.cpp").contains(marks[1].cursor.block().text().toUtf8()));
  }

  void placesOperatorsAndRunsThemThere() {
    open(sample("shapes_float.tflite"));
    press(Qt::Key_4);
    const InstrId conv = selectFirst("Conv2D");
    choose({"Lowering", "Run this operator on", "reference"});
    const InstrId softmax = selectFirst("Softmax");
    choose({"Lowering", "Run every Softmax on", "reference"});
    QCOMPARE(shown()[conv].backend, test::kReference);
    QCOMPARE(shown()[softmax].backend, test::kReference);
    window_->showPanel("back-ends");
    settle();
    QVERIFY(textOf("reference-kernel").contains("Runs this Softmax"));
    QVERIFY(textOf("cpu-kernel").contains("Could run"));
    QCOMPARE(window_->findChild<QPlainTextEdit*>("shader")->toPlainText().contains("void main"),
             textOf("vulkan-kernel").contains("Could run"));

    press(Qt::Key_Home, Qt::ControlModifier);
    press(Qt::Key_R, Qt::ControlModifier);
    QCOMPARE(document().lastRun()->result.placement.at(test::kReference), 2);
    QVERIFY(textOf("results").contains("on reference (2), cpu ("));
    choose({"Lowering", "Clear overrides"});
    QCOMPARE(document().timeline()->result().modules()[0][conv].backend, test::kCpu);

    const QString partition = folder_.filePath("split.part");
    writeFile(toPath(partition), "[partition]\ndefault=reference\n[OPCODE]\nSOFTMAX=cpu\n");
    drop(partition);
    QCOMPARE(window_->findChild<QComboBox*>("backend")->currentText(), "reference");
    QCOMPARE(document().timeline()->result().modules()[0][softmax].backend, test::kCpu);
    writeFile(toPath(partition), "[partition]\ndefault=abacus\n");
    drop(partition);
    QVERIFY(window_->problem().contains("split.part") && window_->problem().contains("abacus"));
    QCOMPARE(removeButtons().size(), 1);
  }

  void linksMemoryAndProfileToTheSelection() {
    open(sample("shapes_float.tflite"));
    window_->showPanel("memory");
    press(Qt::Key_End, Qt::ControlModifier);
    const auto arena = [&] { return window_->findChild<ChartPanel*>("memory-map")->chart().lanes.at(test::kCpu); };
    const Chart::Lane planned = arena();
    QCOMPARE(planned.height, arenaBytes(shown(), test::kCpu));
    QCOMPARE(planned.peak->point.y(), statisticsOf(document().snapshot()->model).peakBytes);
    clickBox("memory-map");
    choose({"Lowering", "Memory planner", "Bump"});
    QVERIFY(arena().height > planned.height);
    QTableView& items = table("global-data");
    const Location bag = document().selection();
    click(items.viewport(), items.visualRect(items.model()->index(1, 0)).center());
    QVERIFY(document().selection() != bag);

    press(Qt::Key_R, Qt::ControlModifier);
    window_->showPanel("profile");
    settle();
    clickBox("profile-chart");
    QVERIFY(table("profile").selectionModel()->hasSelection());
    const QString trace = folder_.filePath("trace.json");
    answerWith(trace);
    choose({"Run", "Export the profile"});
    QVERIFY(readFile(toPath(trace)).text().find("DepthwiseConv2D") != std::string_view::npos);

    const QString picture = folder_.filePath("profile.svg");
    answerWith(picture);
    window_->findChild<ChartPanel*>("profile-chart")->actions().at(0)->trigger();
    QVERIFY(readFile(toPath(picture)).text().find(">cpu") != std::string_view::npos);
  }

  void aFailedPassIsPutOnView() {
    open(sample("shapes_float.tflite"));
    document().change([](Settings& settings) { settings.options.lowering.device.gpu = "no such device"; });
    choose({"Lowering", "Back end", "vulkan"});
    QVERIFY(window_->problem().contains("stopped at scheduling"));
    QCOMPARE(document().snapshot()->stage().pass, "scheduling");
    choose({"Lowering", "Vulkan device", "The best one"});
    QCOMPARE(document().settings().options.lowering.device.gpu, "");
  }
};

QTEST_MAIN(WindowLoweringTest)
#include "WindowLoweringTest.moc"
