// Work in the background, and all that may cut across it: cancelling, reloading and closing.
#include <QComboBox>
#include <QLabel>
#include <QPushButton>
#include <QRandomGenerator>

#include "tests/app/WindowDriver.h"

using namespace passlens;
using namespace passlens::app;
using namespace passlens::views;

class WindowJobsTest : public QObject, WindowDriver {
  Q_OBJECT

  struct Work {
    const char* name;
    const char* activity;
    std::function<void()> start;
  };

  template <class Widget>
  Widget* inDialog(const char* name) {
    return QApplication::activeModalWidget()->findChild<Widget*>(name);
  }

  void startTool(const char* item, std::initializer_list<std::pair<const char*, QString>> fields) {
    trigger({"Tools", item});
    for (const auto& [name, text] : fields) inDialog<QLineEdit>(name)->setText(text);
    inDialog<QPushButton>("start")->click();
  }

  void startWriting(const QStringList& item, const QString& extension) {
    answerWith(newName() + extension);
    trigger(item);
  }

  QString newName() { return folder_.filePath(QString::number(++names_)); }

  /// Each is one request, and has not handled an event since it was made.
  std::vector<Work> kindsOfWork() {
    return {{"load", "Opening", [this] { document().open(sample("shapes_unoptimised.tflite")); }},
            {"pipeline", Document::kRunningPasses, [this] { document().setPipeline("enco"); }},
            {"run", "Running the model", [this] { document().run(); }},
            {"bisect", "Checking the rewrites", [this] { trigger({"Debug", "Check values"}); }},
            {"compare", "Comparing", [this] { trigger({"Tools", "Compare values", "The reference"}); }},
            {"extract", "Extracting",
             [this] { startTool("Extract", {{"operators", "2-9"}, {"output", newName() + ".coco"}}); }},
            {"reduce", "Reducing",
             [this] { startTool("Reduce", {{"pipeline", "quantize-weights"}, {"output", newName() + ".coco"}}); }},
            {"check", "Checking models", [this] { startTool("Check", {{"models", sample("")}}); }},
            {"report", "Exporting", [this] { startWriting({"Tools", "Save an HTML"}, ".html"); }},
            {"save", "Saving", [this] { startWriting({"File", "Save stage"}, ".tflite"); }},
            {"export", "Exporting", [this] { startWriting({"File", "Export graph"}, ".png"); }}};
  }

  int names_ = 0;

private slots:
  void init() { showNewWindow(); }
  void cleanup() { window_.reset(); }

  void survivesDuring_data() {
    QTest::addColumn<int>("kind");
    for (int kind = 0; const Work& work : kindsOfWork()) QTest::newRow(work.name) << kind++;
  }

  void survivesDuring() {
    QFETCH(int, kind);
    const Work work = kindsOfWork()[kind];
    const std::vector<std::function<void()>> interruptions{[this] {
                                                             document().reload();
                                                             settle();
                                                             QCOMPARE(window_->problem(), "");
                                                             QVERIFY(!scene().cards.empty());
                                                           },
                                                           [this] {
                                                             document().close();
                                                             settle();
                                                             QVERIFY(!document().snapshot() && !canvas().isVisible());
                                                           },
                                                           [this] {
                                                             window_->close();
                                                             QTRY_VERIFY_WITH_TIMEOUT(!window_->isVisible(), kPatience);
                                                           },
                                                           [this] { window_.reset(); }};
    // At once the job is sure to be busy, and a little later its thread is in the midst of it.
    for (const int milliseconds : {0, 5}) {
      for (const std::function<void()>& interrupt : interruptions) {
        showNewWindow();
        open(sample("shapes_float.tflite"));
        work.start();
        QVERIFY(window_->activities().contains(work.activity));
        if (milliseconds) QTest::qWait(milliseconds);
        interrupt();
      }
    }
    QCOMPARE(QDir(folder_.path()).entryList({".passlens-*"}, QDir::Files | QDir::Hidden), QStringList());
  }

  void aChangeDuringAReloadIsNotMissed() {
    openText("module { input %x: f32[1] %y: f32[1] = Abs(%x) output %y }");
    int reloads = 0;
    const QObject counter;
    connect(&document(), &Document::fileChanged, &counter, [&] { ++reloads; });
    document().reload();
    document().reload();
    QTRY_COMPARE_WITH_TIMEOUT(reloads, 2, kPatience);
  }

  void aDialogKeepsItsModelOverAReload() {
    openText("module { input %x: f32[1] %y: f32[1] = Abs(%x) output %y }");
    choose({"Tools", "Extract"});
    openText("module { input %a: f32[1] input %b: f32[1] %y: f32[1] = Sub(%a, %b) output %y }");
    inDialog<QLineEdit>("operators")->setText("0");
    click(inDialog<QPushButton>("start"));
    QVERIFY2(inDialog<QLabel>("outcome")->text().startsWith("Saved 1"),
             qPrintable(inDialog<QLabel>("outcome")->text()));
  }

  void oneExportDoesNotCancelAnother() {
    const Jobs::Writer write = [](const std::filesystem::path& path, const std::stop_token&) {
      writeFile(path, "done");
    };
    window_->bench().jobs().exportTo(folder_.filePath("first"), write);
    window_->bench().jobs().exportTo(folder_.filePath("second"), write);
    QVERIFY(window_->problem().contains("still being exported"));
    settle();
    QCOMPARE(contentOf("first"), "done");
  }

  void theNewestRequestWinsAndClosingDuringWorkIsSafe() {
    document().open(sample("shapes_float.tflite"));
    open(sample("shapes_int8.circle"));
    QCOMPARE(scene().model.info().format, FileFormat::Circle);
    for (int delay = 0; delay < 40; delay += 8) {
      showNewWindow();
      document().open(sample("shapes_unoptimised.tflite"));
      QTest::qWait(delay);
    }
    QVERIFY(window_->close());
  }

  void aLayoutCanBeCancelledAndResumed() {
    open(sample("shapes_float.tflite"));
    window_->graph().setView(GraphView::Bag);
    window_->findChild<QAction*>("cancel")->trigger();
    settle();
    QVERIFY(!canvas().scene());
    click(window_->findChild<QToolButton*>("show-all"));
    QCOMPARE(scene().view, GraphView::Bag);
  }

  void closingWaitsForASaveUnlessItFails() {
    open(sample("shapes_float.tflite"));
    document().saveStage(folder_.filePath("missing/late.tflite"));
    QVERIFY(!window_->close());
    settle();
    QCoreApplication::processEvents();
    QVERIFY(window_->isVisible() && window_->problem().contains("late.tflite"));
    document().saveStage(folder_.filePath("late.tflite"));
    QVERIFY(!window_->close());
    QTRY_VERIFY_WITH_TIMEOUT(!window_->isVisible(), kPatience);
    QCOMPARE(contentOf("late.tflite").mid(4, 4), "TFL3");
  }

  void onlyTheUserCancelsASave() {
    open(sample("shapes_float.tflite"));
    document().saveStage(folder_.filePath("first.tflite"));
    document().saveStage(folder_.filePath("second.tflite"));
    QVERIFY(window_->problem().contains("still being saved"));
    document().close();
    settle();
    QCOMPARE(contentOf("first.tflite").mid(4, 4), "TFL3");
    open(sample("shapes_float.tflite"));
    document().saveStage(folder_.filePath("third.tflite"));
    window_->findChild<QAction*>("cancel")->trigger();
    QVERIFY(window_->activities().isEmpty());
  }

  void anyWorkCanBeInterruptedAtAnyTime() {
    QRandomGenerator random(7);
    const auto key = [&](Qt::Key pressed, Qt::KeyboardModifiers modifiers = {}) {
      return [=, this] { QTest::keyClick(&canvas(), pressed, modifiers); };
    };
    const std::vector<std::function<void()>> acts{
        [&] { document().open(sample(random.bounded(2) ? "shapes_unoptimised.tflite" : "shapes_int8.circle")); },
        [&] { document().open(sample("shapes_unoptimised.tflite")); },
        [&] { document().setPipeline(random.bounded(2) ? "optimize" : "default"); },
        [&] { window_->showPanel(panelIds()[random.bounded(panelIds().size())]); },
        [&] { window_->findChild<QComboBox*>("colours")->setCurrentIndex(random.bounded(6)); },
        [&] { window_->graph().setView(static_cast<GraphView>(random.bounded(4))); },
        [&] { window_->graph().search(random.bounded(2) ? "conv" : ""); },
        [&] { random.bounded(4) ? document().reload() : document().close(); },
        key(Qt::Key_N),
        key(Qt::Key_N, Qt::ShiftModifier),
        key(Qt::Key_Down),
        key(Qt::Key_S),
        key(Qt::Key_M),
        key(Qt::Key_A, Qt::ShiftModifier),
        key(Qt::Key_Escape),
        key(Qt::Key_BracketRight),
        key(Qt::Key_F3),
        key(Qt::Key_P),
        key(Qt::Key_R, Qt::ControlModifier),
        key(Qt::Key_K, Qt::ControlModifier),
        key(Qt::Key_Period, Qt::ControlModifier)};
    for (int act = 1; act <= std::max(400, qEnvironmentVariableIntValue("PASSLENS_SEEDS")); ++act) {
      acts[random.bounded(static_cast<int>(acts.size()))]();
      QTest::qWait(random.bounded(4));
      if (act % 100 == 0) showNewWindow();
    }
    open(sample("shapes_int8.circle"));
    QCOMPARE(scene().model.info().format, FileFormat::Circle);
  }
};

QTEST_MAIN(WindowJobsTest)
#include "WindowJobsTest.moc"
