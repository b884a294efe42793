// Moving around the graph in the window.
#include <QComboBox>
#include <QLabel>
#include <QPushButton>
#include <QTest>
#include <QToolButton>
#include <QTreeView>

#include "core/ir/Naming.h"
#include "core/ir/ShortNames.h"
#include "tests/app/WindowDriver.h"
#include "tests/support/TorchModel.h"

using namespace passlens;
using namespace passlens::app;
using namespace passlens::views;

class WindowGraphTest : public QObject, WindowDriver {
  Q_OBJECT

  static constexpr const char* kDiamond = R"(module { input %x: f32[4] %a: f32[4] = Abs(%x) %b: f32[4] = Neg(%x)
      %c: f32[4] = Tanh(%a) %y: f32[4] = Add(%c, %b) output %y })";

  QString marked() {
    QStringList names;
    for (const InstrId instr : window_->graph().markedInstrs()) names += qt(instrName(shown(), instr));
    return names.join(' ');
  }

  void dragWithShift(QPointF from, QPointF to) {
    QTest::mousePress(&canvas(), Qt::LeftButton, Qt::ShiftModifier, from.toPoint());
    QMouseEvent move(QEvent::MouseMove, to, to, Qt::NoButton, Qt::LeftButton, Qt::ShiftModifier);
    QApplication::sendEvent(&canvas(), &move);
    QTest::mouseRelease(&canvas(), Qt::LeftButton, Qt::ShiftModifier, to.toPoint());
  }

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
    openText(kDiamond);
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

  void marksComeBeforeHighlightsAndTheSelection() {
    openText(kDiamond);
    QCOMPARE(marked(), "");
    selectFirst("Tanh");
    QCOMPARE(marked(), "Tanh");
    press(Qt::Key_A);
    QCOMPARE(marked(), "Abs Tanh");
    QTest::mouseClick(&canvas(), Qt::LeftButton, Qt::ControlModifier, headerOf(firstCard("Neg")));
    QCOMPARE(marked(), "Neg Tanh");
    press(Qt::Key_M);
    QCOMPARE(marked(), "Neg");
    press(Qt::Key_2);
    QCOMPARE(marked(), "Neg");
    press(Qt::Key_Escape);
    press(Qt::Key_D, Qt::ShiftModifier);
    QCOMPARE(marked(), "Tanh Add");
  }

  void aBandMarksAllWithinAFold() {
    openText(R"(module { input %x: f32[4] %a: f32[4] = Abs(%x) %b: f32[4] = Abs(%a) %c: f32[4] = Abs(%b)
      %d: f32[4] = Abs(%c) %e: f32[4] = Abs(%d) %f: f32[4] = Neg(%e) %y: f32[4] = Tanh(%f) output %y })");
    window_->graph().setFolding(ScopeFolds::By::Repeats);
    settle();
    dragWithShift(canvas().cardRect(firstCard("× 4 more")).topLeft() - QPointF(20, 2),
                  canvas().cardRect(firstCard("Neg")).center());
    QCOMPARE(marked(), "Abs Abs Abs Abs Neg");
  }

  void aLayersWeightsAreThreeClicksAway() {
    openText(test::torchDecoderText(12));
    for (int card = 0; card < scene().cards.size(); ++card) QVERIFY(canvas().isInView(card));
    auto* outline = window_->findChild<QTreeView*>("outline");
    const auto clickRow = [&](QModelIndex row, const char* title) {
      while (row.isValid() && row.data() != title) row = outline->indexBelow(row);
      click(outline->viewport(), outline->visualRect(row).center());
    };
    clickRow(outline->indexAt({20, 5}), "layer.3");
    clickRow(outline->currentIndex(), "query");
    const int card = canvas().selectedCard();
    QVERIFY(card >= 0 && canvas().isInView(card));
    const QPointF weights = metrics::rowRect(scene().cards[card], {}, 1).center() * canvas().zoom();
    click(&canvas(), (canvas().cardRect(card).topLeft() + weights + QPointF(20, 0)).toPoint());
    QCOMPARE(shortName(shown(), document().selection().entity), "layer.3.attention.query.weight");

    QCOMPARE(scene().bands.size(), 3);
    press(Qt::Key_U);
    QCOMPARE(scene().cards[canvas().selectedCard()].title, "attention");
    QCOMPARE(marked().split(' ').size(), 7);
    press(Qt::Key_Return);
    QCOMPARE(scene().bands.size(), 3);
    press(Qt::Key_U, Qt::ShiftModifier);
    QVERIFY(scene().bands.empty());
    press(Qt::Key_Slash);
    QTest::keyClicks(QApplication::focusWidget(), "layer 4 key");
    settle();
    press(Qt::Key_Return);
    QCOMPARE(scene().cards[canvas().selectedCard()].rows.at(0).key, "layer.4.attention.key");
    QVERIFY(canvas().isInView(canvas().selectedCard()));
  }

  void foldsAndTheTableGetTimesAndErrors() {
    openText(test::torchDecoderText(12));
    document().run();
    window_->showPanel("scopes");
    settle();
    click(window_->findChild<QPushButton*>("measure-errors"));
    const Card& layers = scene().cards[firstCard("layer")];
    QCOMPARE(layers.rows.size(), 4);
    const QAbstractItemModel& rows = *table("scopes").model();
    QCOMPARE(rows.index(1, 0).data(), "layer");
    QCOMPARE(rows.index(1, 5).data(), qt(layers.rows[2].value));
    QCOMPARE(rows.index(1, 6).data(), qt(layers.rows[3].value));
    window_->findChild<QComboBox*>("scopes-by")->setCurrentIndex(1);
    settle();
    QCOMPARE(rows.headerData(0, Qt::Horizontal), "Operator");
    QCOMPARE(rows.rowCount(), 9);
  }

  void aFusedOperatorLeadsToTheEndOfItsGroup() {
    document().openExample(qt(test::sourcePath("resources/examples/fuse-residual-add.coco").string()));
    settle();
    press(Qt::Key_End, Qt::ControlModifier);
    const auto isFused = [](const Card& card) { return !card.rows.empty() && card.rows.back().key == "fused into"; };
    const auto card = std::ranges::find_if(scene().cards, isFused);
    QVERIFY(card != scene().cards.end());
    QCOMPARE(instrName(shown(), card->rows.back().entity.as<Instr>()), "Add");
  }

  void coloursByNumbersFromOutside() {
    openText(kDiamond);
    const auto at = [&](const char* title) { return Location{ModuleId{0}, scene().cards[firstCard(title)].entity}; };
    const auto heatOf = [&](const char* title) { return canvas().heat().byCard.at(firstCard(title)); };
    auto* box = window_->findChild<QComboBox*>("colours");
    window_->graph().setOutsideColours({"Own error", {{at("Abs"), 2}, {at("Neg"), 8}, {at("Add"), NAN}}});
    settle();
    QCOMPARE((QList{heatOf("Abs"), heatOf("Neg"), heatOf("Tanh"), heatOf("Add")}), (QList{0.25F, 1.0F, 0.0F, 1.0F}));
    window_->graph().setOutsideColours({"SQNR", {{at("Abs"), 10}, {at("Neg"), 50}, {at("Add"), INFINITY}}, "dB", true});
    settle();
    QCOMPARE((QList{heatOf("Abs"), heatOf("Neg"), heatOf("Add")}), (QList{1.0F, 0.0F, 0.0F}));
    QCOMPARE(canvas().heat().highest, "10 dB");
    box->setCurrentText("Own error");
    settle();
    QCOMPARE(canvas().heat().highest, "8");
    window_->document().close();
    settle();
    QCOMPARE(box->findText("SQNR"), -1);
    QVERIFY(canvas().heat().byCard.empty());
  }
};

QTEST_MAIN(WindowGraphTest)
#include "WindowGraphTest.moc"
