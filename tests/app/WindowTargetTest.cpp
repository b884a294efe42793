// Choosing a target in the window, against the real runtimes.
#include <QClipboard>
#include <QComboBox>
#include <QMessageBox>
#include <QPushButton>

#include "tests/app/WindowDriver.h"
#include "tests/support/InstalledTargets.h"
#include "views/Widgets.h"

using namespace passlens;
using namespace passlens::app;

class WindowTargetTest : public QObject, WindowDriver {
  Q_OBJECT

  void waitLong() {
    QVERIFY(QTest::qWaitFor([&] { return window_->activities().isEmpty(); }, 10 * kPatience));
  }

  void chooseTarget(const QString& name) {
    window_->showPanel("target");
    auto* box = window_->findChild<QComboBox*>("target-box");
    Q_EMIT box->activated(box->findText(name));
    waitLong();
  }

  static bool hasRow(const views::Card& card, std::string_view key) {
    return std::ranges::count(card.rows, key, &views::CardRow::key) > 0;
  }

private slots:
  void initTestCase() {
    if (!test::hasTargets()) QSKIP(test::kNoTargets);
    for (const auto& [name, value] : test::targetsEnvironment()) qputenv(name.c_str(), value.c_str());
  }

  void init() { showNewWindow(); }

  void showsPartitionsAndFitsTheModel() {
    if (!test::hasGpuTarget()) QSKIP(test::kNoTargets);
    open(sample("shapes_float_gather.tflite"));
    chooseTarget("litert-gpu");
    QCOMPARE(scene().view, views::GraphView::Lowering);
    QCOMPARE(scene().bands.size(), 2U);
    QVERIFY(hasRow(scene().cards[firstCard("GatherND")], "rejected"));
    QCOMPARE(document().selection().entity, scene().cards[firstCard("GatherND")].entity);
    QVERIFY(textOf("target-rejections").contains("rejects 1 of 12"));

    window_->bench().actions().named("fit-to-target")->trigger();
    waitLong();
    QVERIFY2(textOf("target-rejections").contains("takes all 11"), qPrintable(textOf("target-rejections")));
    QVERIFY(textOf("target-rejections").contains("Before fitting"));
    QCOMPARE(scene().bands.size(), 1U);

    chooseTarget("No target");
    QVERIFY(!hasRow(scene().cards[firstCard("Conv2D")], "runs on"));
  }

  void namesARejectedOperatorThatHasNoCard() {
    openText(
        "module { input %x: f32[4] object %c: f32[2] = [1, 2] object %n: i32[1] = [2] "
        "%t: f32[4] = Tile(%c, %n) %y: f32[4] = Add(%x, %t) output %y }");
    chooseTarget("micro");
    const views::Card& add = scene().cards[firstCard("Add")];
    QVERIFY(hasRow(add, "rejected") && add.keywords.find("tile, in a constant") != std::string::npos);
  }

  void usesThePythonOfTheSettings() {
    qunsetenv("PASSLENS_PYTHON");
    const auto restore = qScopeGuard([] { qputenv("PASSLENS_PYTHON", test::targetsPython().c_str()); });
    open(sample("shapes_int8.tflite"));
    window_->bench().target().setPython(folder_.filePath("no python"));
    chooseTarget("micro");
    QVERIFY(textOf("target-rejections").contains("needs Python"));

    answerWith(test::targetsPython().c_str());
    window_->bench().actions().named("choose-python")->trigger();
    waitLong();
    QVERIFY(textOf("target-figures").contains("least arena"));
    window_->findChild<QAction*>("copy-resolver")->trigger();
    QVERIFY(QGuiApplication::clipboard()->text().contains("AddSoftmax"));
  }

  void comparesWithATarget() {
    open(sample("shapes_float.tflite"));
    trigger({"Tools", "Compare values with", "A target", "micro"});
    waitLong();
    const QString status = window_->findChild<QLabel*>("compare-status")->text();
    QVERIFY2(status.contains("Verdict: same") && status.contains("on micro"), qPrintable(status));
  }

  void asksBeforeARulesFileRunsItsRunner() {
    const QString mark = folder_.filePath("ran");
    writeFile(views::toPath(folder_.filePath("rules.json")),
              QString(R"({"version": 1, "targets": [{"runner": "touch '%1'"}]})").arg(mark).toStdString());
    for (const auto answer : {QMessageBox::No, QMessageBox::Yes}) {
      choose({"Tools", "Check models"});
      auto* dialog = window_->findChild<QDialog*>("check-dialog");
      dialog->findChild<QLineEdit*>("rules")->setText(folder_.filePath("rules.json"));
      dialog->findChild<QLineEdit*>("models")->setText(sample("shapes_int8.tflite"));
      click(dialog->findChild<QPushButton*>("start"));
      auto* question = qobject_cast<QMessageBox*>(QApplication::activeModalWidget());
      QVERIFY(question && question->text().contains(mark));
      click(question->button(answer));
      QCOMPARE(QFile::exists(mark), answer == QMessageBox::Yes);
    }
  }
};

QTEST_MAIN(WindowTargetTest)
#include "WindowTargetTest.moc"
