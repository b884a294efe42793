// Extract, Reduce and Check in the window.
#include <QCheckBox>
#include <QComboBox>
#include <QDialog>
#include <QLabel>
#include <QLineEdit>
#include <QPushButton>
#include <QTreeWidget>

#include "engine/outside/CommandWords.h"
#include "tests/app/PlantedFaults.h"
#include "tests/app/WindowDriver.h"
#include "tests/support/Models.h"

using namespace passlens;
using namespace passlens::app;
using namespace passlens::views;

class WindowShrinkTest : public QObject, WindowDriver {
  Q_OBJECT

  QWidget* owner_ = nullptr;

  template <class Widget>
  Widget* find(const char* name) {
    return owner_->findChild<Widget*>(name);
  }

  void openTool(const QString& item, const char* dialog) {
    choose({"Tools", item});
    owner_ = window_->findChild<QDialog*>(dialog);
    QVERIFY(owner_ && owner_->isVisible());
  }

  void type(const char* field, const QString& text) {
    find<QLineEdit>(field)->selectAll();
    find<QLineEdit>(field)->insert(text);
  }

  void push(const char* button) {
    QVERIFY2(find<QPushButton>(button)->isVisible(), button);
    click(find<QPushButton>(button));
  }

  /// Pushes the button that opens a model in another window, and gives that model's file and operator count.
  std::pair<QString, std::size_t> openedModel() {
    push("open");
    QList<QMainWindow*> others = openWindows();
    others.removeOne(window_.get());
    const std::unique_ptr<MainWindow> other(qobject_cast<MainWindow*>(others.value(0)));
    if (!other || !QTest::qWaitFor([&] { return other->document().snapshot() != nullptr; }, kPatience)) return {};
    return {other->document().file(), other->document().snapshot()->model[{0}].program().size()};
  }

  std::string outcome() { return find<QLabel>("outcome")->text().toStdString(); }

private slots:
  void init() { showNewWindow(); }
  void cleanup() { window_.reset(); }

  void extractsTheSelectionAndAsksBeforeReplacing() {
    open(sample("shapes_int8.tflite"));
    const InstrId chosen = selectFirst("DepthwiseConv2D");
    openTool("Extract", "extract-dialog");
    QCOMPARE(find<QLineEdit>("operators")->text(), QString::number(chosen.value));
    type("output", folder_.filePath("part.circle"));
    push("start");
    VERIFY_CONTAINS(outcome(), "Saved 1 operator.");

    type("from", "#0");
    type("to", "#2");
    push("start");
    VERIFY_CONTAINS(outcome(), "exists");
    QVERIFY(find<QCheckBox>("replace")->isVisible());
    find<QCheckBox>("replace")->click();
    push("start");
    const auto [file, operators] = openedModel();
    QCOMPARE(file, folder_.filePath("part.circle"));
    QCOMPARE(operators, 2);
    QVERIFY(QFile::exists(folder_.filePath("part_data/output_0.npy")));
  }

  void reducesALossyPass() {
    open(sample("shapes_float.tflite"));
    openTool("Reduce", "reduce-dialog");
    type("output", folder_.filePath("lossy.tflite"));
    push("start");
    VERIFY_CONTAINS(outcome(), "nothing to reduce");
    type("pipeline", "optimize,quantize-weights");
    push("start");
    VERIFY_CONTAINS(outcome(), "--pipeline quantize-weights");
    QCOMPARE(openedModel().second, 1);
  }

  void aCommandRunsOnlyWhenStartedAndCancelEndsIt() {
    openText(test::chainWith({}, 10));
    openTool("Reduce", "reduce-dialog");
    const QString mark = folder_.filePath("started");
    const std::vector<std::string> words{"/bin/sh", "-c", ": > \"$0\"; exec sleep 600", mark.toStdString(), "{model}"};
    find<QComboBox>("kind")->setCurrentIndex(2);
    type("command", qt(engine::commandText(words)));
    QVERIFY(!QFile::exists(mark));
    find<QPushButton>("start")->click();
    QTRY_VERIFY_WITH_TIMEOUT(QFile::exists(mark), kPatience);
    push("close");
    QCOMPARE(outcome(), "Cancelled.");
    QVERIFY(!QFile::exists(find<QLineEdit>("output")->text()));
  }

  void checksAFolderAndOpensAModelFromTheResults() {
    QDir(folder_.path()).mkdir("zoo");
    writeFile(toPath(folder_.filePath("zoo/good.coco")), test::chainWith({}, 3));
    writeFile(toPath(folder_.filePath("zoo/rounds.coco")), test::chainWith({{1, "Floor(%in)"}}, 3));
    writeFile(toPath(folder_.filePath("rules.json")), R"({"version": 1, "operators": {"deny": ["Floor"]}})");
    openTool("Check", "check-dialog");
    type("rules", folder_.filePath("rules.json"));
    type("models", folder_.filePath("zoo"));
    push("start");

    owner_ = window_->findChild<QWidget*>("check");
    QCOMPARE(find<QLabel>("summary")->text(), "1 passed, 1 failed");
    auto* tree = owner_->findChild<QTreeWidget*>();
    QCOMPARE(tree->topLevelItem(0)->text(0), "zoo/rounds.coco");
    tree->setCurrentItem(tree->topLevelItem(0)->child(0));
    VERIFY_CONTAINS(tree->currentItem()->text(2).toStdString(), "Floor is not allowed");
    QVERIFY(openedModel().first.endsWith("rounds.coco"));

    writeFile(toPath(folder_.filePath("rules.json")), R"({"version": 1, "operator": {}})");
    push("repeat");
    VERIFY_CONTAINS(window_->problem().toStdString(), "no key \"operator\"");
  }
};

QTEST_MAIN(WindowShrinkTest)
#include "WindowShrinkTest.moc"
