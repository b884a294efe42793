// Moving around the graph in the window.
#include <QLabel>
#include <QTest>
#include <QToolButton>

#include "tests/app/WindowDriver.h"

using namespace passlens;
using namespace passlens::app;
using namespace passlens::views;

class WindowGraphTest : public QObject, WindowDriver {
  Q_OBJECT

private slots:
  void init() { showNewWindow(); }
  void cleanup() { window_.reset(); }

  void theSelectionFollowsIntoEveryView() {
    open(sample("shapes_int8.circle"));
    press(Qt::Key_End);
    press(Qt::Key_Up);
    const EntityRef chosen = document().selection().entity;
    QCOMPARE(chosen.kind, EntityKind::Instr);
    for (const auto& [key, view] :
         {std::pair(Qt::Key_2, GraphView::Object), {Qt::Key_3, GraphView::Bag}, {Qt::Key_4, GraphView::Lowering}}) {
      press(key);
      QCOMPARE(scene().view, view);
      QCOMPARE(scene().cards[canvas().selectedCard()].entity, chosen);
      QVERIFY(canvas().isInView(canvas().selectedCard()));
    }
    QVERIFY(!scene().bands.empty());
    press(Qt::Key_Backspace);
    QCOMPARE(document().selection().entity.kind, EntityKind::Output);
  }

  void pansZoomsAndFits() {
    open(sample("shapes_unoptimised.tflite"));
    const QRectF before = canvas().cardRect(0);
    QTest::mousePress(&canvas(), Qt::LeftButton, {}, {20, 200});
    QTest::mouseMove(&canvas(), {50, 120});
    QTest::mouseRelease(&canvas(), Qt::LeftButton, {}, {50, 120});
    QCOMPARE(canvas().cardRect(0), before.translated(30, -80));
    press(Qt::Key_Plus);
    QVERIFY(canvas().cardRect(0).width() > before.width());
    press(Qt::Key_Space);
    for (int card = 0; card < scene().cards.size(); ++card) QVERIFY(canvas().isInView(card));
  }

  void searchesAsYouType() {
    open(sample("shapes_float.tflite"));
    press(Qt::Key_Slash);
    QTest::keyClicks(QApplication::focusWidget(), "softm");
    settle();
    QCOMPARE(window_->findChild<QLabel*>("matches")->text().trimmed(), "1 found");
    press(Qt::Key_Return);
    QVERIFY(textOf("inspector").startsWith("Softmax"));
  }

  void isolatesAncestorsAndDescendants() {
    openText(R"(module { input %x: f32[4] %a: f32[4] = Abs(%x) %b: f32[4] = Neg(%x) %c: f32[4] = Tanh(%a)
      %y: f32[4] = Add(%c, %b) output %y })");
    const auto operators = [&] {
      QStringList titles;
      for (const Card& card : scene().cards) {
        if (card.entity.kind == EntityKind::Instr) titles += qt(card.title);
      }
      return titles.join(' ');
    };
    selectFirst("Tanh");
    press(Qt::Key_A, Qt::ShiftModifier);
    QCOMPARE(operators(), "Abs Tanh");
    QCOMPARE(scene().arrows.size(), 2);
    QCOMPARE(canvas().selectedCard(), firstCard("Tanh"));
    click(window_->findChild<QToolButton*>("show-all"));
    QCOMPARE(operators(), "Abs Neg Tanh Add");
    canvas().setFocus();
    press(Qt::Key_D, Qt::ShiftModifier);
    press(Qt::Key_2);
    QCOMPARE(operators(), "Tanh Add");
    press(Qt::Key_Escape);
    QCOMPARE(operators(), "Abs Neg Tanh Add");
  }
};

QTEST_MAIN(WindowGraphTest)
#include "WindowGraphTest.moc"
