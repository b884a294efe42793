// Stepping, breakpoints, pipeline edits and diffs in the window.
#include <QAction>
#include <QDialog>
#include <QDialogButtonBox>
#include <QListWidget>
#include <QMenuBar>
#include <QPushButton>
#include <QStatusBar>
#include <QTest>
#include <QTreeView>

#include "core/formats/Files.h"
#include "core/ir/Naming.h"
#include "core/text/Printer.h"
#include "passes/pipelines/Registry.h"
#include "tests/app/WindowDriver.h"
#include "tests/support/Paths.h"
#include "views/QtPaths.h"
#include "views/panels/TimelinePanel.h"

using namespace passlens;
using namespace passlens::app;
using namespace passlens::views;

class WindowDebuggerTest : public QObject, WindowDriver {
  Q_OBJECT

  std::size_t rewritesOf(const std::string& pass) {
    std::size_t count = 0;
    for (const engine::Stage& stage : document().timeline()->stages)
      count += stage.pass == pass ? stage.journal.rewrites.size() : 0;
    return count;
  }

private slots:
  void init() { showNewWindow(); }
  void cleanup() { window_.reset(); }

  void thePictureHoldsStillOverEveryRewrite() {
    open(sample("shapes_unoptimised.tflite"));
    for (QAction* action : window_->findChildren<QAction*>()) {
      if (action->text() == "Follow changes") action->setChecked(false);
    }
    const int last = firstCard("Softmax");
    const EntityRef softmax = scene().cards[last].entity;
    document().select({ModuleId{0}, softmax});
    const QRectF place = canvas().cardRect(last);
    auto* tree = window_->findChild<QTreeView*>("timeline");
    for (int rewrites = 0; rewrites < 12; ++rewrites) {
      press(Qt::Key_N, Qt::ShiftModifier);
      QCOMPARE(tree->currentIndex().data().toString(), qt(document().snapshot()->rewrite()->reason));
      QVERIFY((canvas().cardRect(scene().cardFor(softmax)).topLeft() - place.topLeft()).manhattanLength() <= 2);
    }
  }

  void stopsAtAKindOfOperator() {
    open(sample("shapes_unoptimised.tflite"));
    selectFirst("Pad");
    choose({"Debug", "Break on any Pad"});
    press(Qt::Key_F8);
    QVERIFY(document().snapshot()->rewrite());
    QVERIFY(std::ranges::any_of(scene().changed, [&](int card) { return scene().cards[card].title == "Pad"; }));
  }

  void continuesToBreakpointsAndTheSelectionFollows() {
    open(sample("shapes_unoptimised.tflite"));
    const InstrId mul = selectFirst("Mul");
    QVERIFY(textOf("inspector").contains("removed, into"));
    press(Qt::Key_F9);
    QCOMPARE(removeButtons().size(), 1);
    for (int stop = 0; stop < 5 && shown().contains(mul); ++stop) press(Qt::Key_F8);
    QVERIFY(std::ranges::count(document().snapshot()->rewrite()->removed, EntityRef(mul)));
    QVERIFY(instrName(shown(), document().selection().entity.as<Instr>()).ends_with("Conv2D"));

    const QModelIndex pass = window_->findChild<QTreeView*>("timeline")->currentIndex().parent();
    QVERIFY(pass.data(TimelineModel::kEffectRole).toString().contains(QRegularExpression("ms · −\\d+ instrs")));
    click(removeButtons().value(0));
    choose({"Debug", "Break on pass"});
    press(Qt::Key_Home, Qt::ControlModifier);
    press(Qt::Key_F8);
    QCOMPARE(engine::momentText(*document().timeline(), document().step()), "fuse-scale-and-shift@1");
    choose({"Debug", "Clear breakpoints"});
    press(Qt::Key_F8);
    QCOMPARE(document().step().stage, document().timeline()->stages.size() - 1);
  }

  void switchesRewritesAndPassesOffAndOn() {
    open(sample("shapes_unoptimised.tflite"));
    const auto reachFusion = [&] {
      for (int step = 0; step < 60 && document().snapshot()->stage().pass != "fuse-activation"; ++step)
        press(Qt::Key_N);
    };
    const std::size_t all = rewritesOf("fuse-activation");
    reachFusion();
    choose({"Debug", "Switch off this pass"});
    QCOMPARE(rewritesOf("fuse-activation"), 0);
    click(removeButtons().value(0));
    QCOMPARE(rewritesOf("fuse-activation"), all);

    reachFusion();
    press(Qt::Key_B, Qt::ShiftModifier);
    choose({"Debug", "Switch off this rewrite"});
    QCOMPARE(document().snapshot()->stage().pass, "fuse-activation");
    press(Qt::Key_R, Qt::ControlModifier);
    QCOMPARE(rewritesOf("fuse-activation"), all - 1);
    choose({"Debug", "Switch everything on"});
    QCOMPARE(rewritesOf("fuse-activation"), all);
  }

  void editsThePipelineAndFindsTheRewriteThatMovesValues() {
    document().setPipeline("fuse-activation,remove-dead");
    open(qt(test::sourcePath("resources/examples/quantize-weights.coco").string()));
    press(Qt::Key_K, Qt::ControlModifier);
    QCOMPARE(window_->problem(), "");
    QVERIFY(window_->statusBar()->currentMessage().startsWith("Values checked"));

    choose({"Debug", "Edit pipeline"});
    auto* editor = window_->findChild<QDialog*>("pipeline-editor");
    auto* known = editor->findChild<QListWidget*>("known");
    known->setCurrentItem(known->findItems("quantize-weights", Qt::MatchExactly).value(0));
    for (const char* button : {"Add", "Up"}) click(editor->findChild<QPushButton*>(button));
    editor->accept();
    settle();
    QCOMPARE(document().pipeline(), "fuse-activation,quantize-weights,remove-dead");

    choose({"Debug", "Check values"});
    const engine::Moment culprit = document().step();
    QVERIFY(window_->problem().contains("quantize-weights@"));
    QVERIFY(!scene().changed.empty());
    document().goTo({});
    choose({"Debug", "Break on a value mismatch"});
    choose({"Debug", "Continue"});
    QCOMPARE(document().step(), culprit);
  }

  void comparesAnyTwoStagesSideBySide() {
    document().setPipeline("optimize");
    open(sample("shapes_unoptimised.tflite"));
    const std::size_t cards = scene().cards.size();
    press(Qt::Key_P);
    press(Qt::Key_End, Qt::ControlModifier);
    const std::size_t changes = scene().changed.size();
    QVERIFY(changes > 10 && table("changes").model()->rowCount() > changes);

    press(Qt::Key_S);
    const auto* before = window_->findChild<Canvas*>("before");
    QVERIFY(before->isVisible());
    QCOMPARE(before->scene()->cards.size(), cards);
    QVERIFY(scene().cards.size() < cards);
    std::set<Location> visited;
    for (std::size_t change = 0; change < changes; ++change) {
      press(Qt::Key_BracketRight);
      visited.insert(document().selection());
    }
    QCOMPARE(visited.size(), changes);
    press(Qt::Key_Minus);
    QCOMPARE(before->zoom(), canvas().zoom());
    click(removeButtons().value(0));
    QVERIFY(!document().snapshot()->base);
  }

  void opensEveryExampleWithItsPass() {
    choose({"Examples", "Graph optimisations", "fuse-gelu"});
    QCOMPARE(document().pipeline(), "fuse-gelu");
    QCOMPARE(rewritesOf("fuse-gelu"), 1);
    for (const passes::PassInfo& pass : passes::allPasses()) {
      QAction* item = nullptr;
      for (QAction* action : window_->menuBar()->findChildren<QAction*>())
        item = action->text() == qt(pass.id) ? action : item;
      QVERIFY2(item, qPrintable(qt(pass.id)));
      item->trigger();
      settle();
      QVERIFY2(rewritesOf(std::string(pass.id)) > 0, qPrintable(qt(pass.id)));
    }

    const QString file = folder_.filePath("remove-dead.coco");
    writeFile(toPath(file), "// before: optimize\n" + printModel(document().snapshot()->model));
    document().openExample(file);
    settle();
    QCOMPARE(document().pipeline(), "optimize,remove-dead");
    open(sample("shapes_float.tflite"));
    QCOMPARE(document().pipeline(), "default");
  }

  void keepsAndEditsTheArgumentsOfPasses() {
    document().setPipeline("remove-dead, quantize-weights(min_elements=2)");
    open(qt(test::sourcePath("resources/examples/quantize-weights.coco").string()));
    choose({"Debug", "Edit pipeline"});
    auto* editor = window_->findChild<QDialog*>("pipeline-editor");
    auto* arguments = editor->findChild<QLineEdit*>("arguments");
    QPushButton* ok = editor->findChild<QDialogButtonBox*>()->button(QDialogButtonBox::Ok);
    editor->findChild<QListWidget*>("chosen")->setCurrentRow(1);
    QCOMPARE(arguments->text(), "min_elements=2");
    QTest::keyClicks(arguments, ", except");
    QVERIFY(!ok->isEnabled());
    QTest::keyClicks(arguments, "=\"a b\"");
    click(ok);
    const QString step = "quantize-weights(except=\"a b\",min_elements=2)";
    QCOMPARE(document().pipeline(), "remove-dead," + step);
    document().goTo({SIZE_MAX});
    settle();
    QCOMPARE(window_->findChild<QTreeView*>("timeline")->currentIndex().data(), step);

    choose({"Debug", "Switch off this pass"});
    QCOMPARE(document().timeline()->stages.back().pass, "remove-dead");
    open(sample("shapes_float.tflite"));
    QCOMPARE(document().pipeline(), "remove-dead," + step);
  }
};

QTEST_MAIN(WindowDebuggerTest)
#include "WindowDebuggerTest.moc"
