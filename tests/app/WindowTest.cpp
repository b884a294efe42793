// Drives the real window with the mouse and the keyboard.
#include <QAction>
#include <QCheckBox>
#include <QComboBox>
#include <QDropEvent>
#include <QFileDialog>
#include <QLineEdit>
#include <QListWidget>
#include <QMenuBar>
#include <QMimeData>
#include <QPlainTextEdit>
#include <QProcess>
#include <QPushButton>
#include <QSpinBox>
#include <QStatusBar>
#include <QTableView>
#include <QTemporaryDir>
#include <QTest>
#include <QToolButton>
#include <QTreeView>

#include "app/MainWindow.h"
#include "core/formats/Files.h"
#include "core/formats/Npy.h"
#include "core/ir/Editor.h"
#include "core/ir/Naming.h"
#include "core/text/Printer.h"
#include "passes/Registry.h"
#include "tests/support/Paths.h"
#include "tests/support/Zip.h"
#include "views/Paths.h"
#include "views/graph/GraphPane.h"
#include "views/panels/ChartPanel.h"
#include "views/panels/RunPanel.h"
#include "views/panels/TimelinePanel.h"

using namespace passlens;
using namespace passlens::app;
using namespace passlens::views;

namespace {

constexpr int kPatience = 20'000;

QString sample(const char* name) { return qt(test::sourcePath("resources/samples").string()) + '/' + name; }

void addModule(Editor&& editor, const std::string& name, OpKind kind, const Attributes& attributes,
               bool feedsItself = false) {
  const TensorSpec spec{ElementType::Float32, {kDynamic, 4}};
  const ObjectId x = editor.addTemporary(spec, "x");
  const ObjectId y = editor.addTemporary(spec, "y");
  editor.setOutline({.name = name});
  editor.append(editor.appendBlock(), editor.addEval({kind, attributes, {feedsItself ? y : x}, {y}}, {0}));
  editor.add(Input{editor.module()[x]});
  editor.add(Output{editor.module()[y]});
}

}  // namespace

class WindowTest : public QObject {
  Q_OBJECT

  std::unique_ptr<MainWindow> window_;
  QTemporaryDir folder_;

  Document& document() { return window_->document(); }
  Canvas& canvas() { return window_->graph().canvas(); }
  const Scene& scene() { return *canvas().scene(); }
  QString textOf(const char* page) { return window_->findChild<QTextBrowser*>(page)->toPlainText(); }
  QTableView& table(const char* name) { return *window_->findChild<QWidget*>(name)->findChild<QTableView*>(); }

  void settle() {
    QVERIFY(QTest::qWaitFor([&] { return window_->activities().isEmpty(); }, kPatience));
  }

  void open(const QString& file) {
    document().open(file);
    settle();
  }

  void press(Qt::Key key, Qt::KeyboardModifiers modifiers = {}) {
    QTest::keyClick(QApplication::focusWidget(), key, modifiers);
    settle();
  }

  void click(QWidget* widget, QPoint at = {}) {
    QTest::mouseClick(widget, Qt::LeftButton, {}, at);
    settle();
  }

  QPoint headerOf(int card) {
    return QPointF(canvas().cardRect(card).center().x(), canvas().cardRect(card).top() + 6).toPoint();
  }

  int firstCard(std::string_view title) {
    return *std::ranges::find(scene().cardIndex.all(), title,
                              [&](int card) -> std::string_view { return scene().cards[card].title; });
  }

  void drop(const QString& file) {
    QMimeData data;
    data.setUrls({QUrl::fromLocalFile(file)});
    QDragEnterEvent enter({}, Qt::CopyAction, &data, Qt::LeftButton, {});
    QDropEvent release({}, Qt::CopyAction, &data, Qt::LeftButton, {});
    QApplication::sendEvent(window_.get(), &enter);
    QApplication::sendEvent(window_.get(), &release);
    settle();
  }

  QString write(ModelBuilder builder, const char* name) {
    writeFile(toPath(folder_.filePath(name)), printModel(std::move(builder).finish()));
    return folder_.filePath(name);
  }

  void openText(std::string_view text) {
    writeFile(toPath(folder_.filePath("text.coco")), text);
    open(folder_.filePath("text.coco"));
  }

  Heat colourBy(const char* measure) {
    window_->findChild<QComboBox*>("colours")->setCurrentText(measure);
    settle();
    return canvas().heat();
  }

  /// Opens the menus on the way to an item, each named by the start of its text, and triggers it.
  void choose(const QStringList& path) {
    QList<QAction*> items = window_->menuBar()->actions();
    for (const QString& name : path) {
      const auto item =
          std::ranges::find_if(items, [&](const QAction* each) { return each->text().remove('&').startsWith(name); });
      QVERIFY2(item != items.end() && (*item)->isEnabled(), qPrintable(name));
      QMenu* menu = (*item)->menu();
      menu ? Q_EMIT menu->aboutToShow() : (*item)->trigger();
      settle();
      if (menu) items = menu->actions();
    }
  }

  /// Of the breakpoints, overrides and so on that are listed below the passes.
  QList<QToolButton*> removeButtons() {
    QList<QToolButton*> buttons = window_->findChild<QWidget*>("settings")->findChildren<QToolButton*>();
    buttons.removeIf([](const QToolButton* button) { return !button->isVisible(); });
    return buttons;
  }

  InstrId selectFirst(std::string_view title) {
    document().select({ModuleId{0}, scene().cards[firstCard(title)].entity});
    settle();
    return document().selection().entity.as<Instr>();
  }

  const Module& shown() { return document().snapshot()->model.modules()[0]; }

  std::size_t rewritesOf(const std::string& pass) {
    std::size_t count = 0;
    for (const passes::Stage& stage : document().timeline()->stages)
      count += stage.pass == pass ? stage.journal.rewrites.size() : 0;
    return count;
  }

  void clickBox(const char* name) {
    auto* panel = window_->findChild<ChartPanel*>(name);
    const auto& boxes = panel->chart().lanes.at(BackendKind::Cpu).boxes;
    const Chart::Box box =
        std::ranges::max(boxes, {}, [](const Chart::Box& each) { return each.area.width() * each.area.height(); });
    click(panel, panel->boxRect(BackendKind::Cpu, box).center().toPoint());
    QCOMPARE(document().selection(), box.where);
  }

private slots:
  void init() {
    window_ = std::make_unique<MainWindow>(MainWindow::Memory::None);
    window_->resize(MainWindow::kUsualSize);
    window_->show();
    QVERIFY(QTest::qWaitForWindowActive(window_.get()));
  }

  void cleanup() { window_.reset(); }

  void opensSelectsStepsStepsBackAndRuns() {
    click(window_->findChild<QPushButton*>("shapes_unoptimised.tflite"));
    QVERIFY(canvas().isVisible());
    QVERIFY(textOf("inspector").contains("DepthwiseConv2D"));
    const std::size_t cards = scene().cards.size();

    click(&canvas(), headerOf(firstCard("Conv2D")));
    const Location conv = document().selection();
    QCOMPARE(instrName(scene().model[conv.module], conv.entity.as<Instr>()), "Conv2D");
    QVERIFY(textOf("inspector").contains("stride_w"));
    QCOMPARE(table("operators").currentIndex().siblingAtColumn(1).data(), "Conv2D");

    press(Qt::Key_N);
    QVERIFY(document().snapshot()->step.stage > 0);
    QVERIFY(!scene().marked.empty());
    QVERIFY(table("changes").isVisible() && table("changes").model()->rowCount() > 1);
    QCOMPARE(document().selection(), conv);

    press(Qt::Key_B);
    QCOMPARE(document().snapshot()->step, Step());
    QVERIFY(scene().marked.empty());
    QCOMPARE(scene().cards.size(), cards);

    press(Qt::Key_R, Qt::ControlModifier);
    const RankedClass best = document().lastRun()->classes.at(0).at(0);
    QVERIFY(best.score > 0.5 && !best.label.empty());
    QVERIFY(textOf("results").contains(qt(best.label)));

    // The last stage, computed anew for the other back end, gives the same answer.
    press(Qt::Key_End, Qt::ControlModifier);
    window_->findChild<QComboBox*>("backend")->setCurrentText("reference");
    click(window_->findChild<QPushButton*>("run"));
    QVERIFY(!document().lastRun()->result.placement.contains(BackendKind::Cpu));
    QCOMPARE(document().snapshot()->model[conv.module][conv.entity.as<Instr>()].backend, BackendKind::Reference);
    QCOMPARE(document().lastRun()->classes[0][0].label, best.label);
  }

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

  void holdsAnotherModelInAnotherWindow() {
    open(sample("shapes_float.tflite"));
    choose({"File", "New window"});
    std::unique_ptr<MainWindow> other;
    for (QWidget* widget : QApplication::topLevelWidgets()) {
      if (widget != window_.get() && qobject_cast<MainWindow*>(widget)) other.reset(qobject_cast<MainWindow*>(widget));
    }
    QVERIFY(other);
    std::swap(window_, other);
    open(sample("shapes_int8.circle"));
    QCOMPARE(scene().model.info().format, FileFormat::Circle);
    QVERIFY(other->graph().canvas().scene()->model.info().format != FileFormat::Circle);
  }

  void stopsAtAKindOfOperator() {
    open(sample("shapes_unoptimised.tflite"));
    selectFirst("Pad");
    choose({"Debug", "Break on any Pad"});
    press(Qt::Key_F8);
    QVERIFY(document().snapshot()->rewrite());
    QVERIFY(std::ranges::any_of(scene().marked, [&](int card) { return scene().cards[card].title == "Pad"; }));
  }

  void entersSubgraphs() {
    ModelBuilder builder(2);
    addModule(builder.edit(ModuleId{0}), "main", OpKind::Call, Attributes({{"subgraph", std::int64_t{1}}}));
    addModule(builder.edit(ModuleId{1}), "body", OpKind::Tanh, {});
    open(write(std::move(builder), "call.coco"));
    QTest::mouseDClick(&canvas(), Qt::LeftButton, {}, headerOf(firstCard("Call")));
    settle();
    QCOMPARE(scene().module, ModuleId{1});
    QCOMPARE(table("operators").model()->index(0, 1).data(), "Tanh");
    press(Qt::Key_Backspace);
    QCOMPARE(scene().module, ModuleId{0});
  }

  void aModelWithErrorsIsShownButNotRun() {
    ModelBuilder builder(1);
    addModule(builder.edit(ModuleId{0}), "main", OpKind::Tanh, {}, true);
    open(write(std::move(builder), "loop.coco"));
    QVERIFY(window_->problem().contains("errors"));
    QVERIFY(!window_->findChild<QPushButton*>("run")->isEnabled());
    QTableView& diagnostics = table("diagnostics");
    QVERIFY(diagnostics.isVisible());
    click(diagnostics.viewport(), diagnostics.visualRect(diagnostics.model()->index(0, 1)).center());
    QCOMPARE(canvas().selectedCard(), firstCard("Tanh"));
  }

  void badInputIsNamedAndChangesNothing() {
    open(sample("shapes_float.tflite"));
    open(sample("shapes_labels.txt"));
    QVERIFY(window_->problem().contains("shapes_labels.txt"));
    QVERIFY(document().file().endsWith("shapes_float.tflite"));

    document().setPipeline("optimize,no-such-pass");
    QVERIFY(window_->problem().contains("no-such-pass"));
    QCOMPARE(document().pipeline(), "default");

    window_->findChild<QLineEdit*>("input0")->setText(folder_.filePath("missing.npy"));
    press(Qt::Key_R, Qt::ControlModifier);
    QVERIFY(textOf("results").contains("missing.npy"));
  }

  void savesAStageAndReloadsAChangedFile() {
    const QString file = folder_.filePath("watched.tflite");
    QVERIFY(QFile::copy(sample("shapes_unoptimised.tflite"), file));
    document().setPipeline("optimize");
    open(file);
    const auto instrs = [&] { return document().timeline()->stages[0].model.modules()[0].program().size(); };
    const std::size_t optimised = document().timeline()->result().modules()[0].program().size();
    QVERIFY(optimised < instrs());
    press(Qt::Key_End, Qt::ControlModifier);
    document().saveStage(file);
    QTRY_COMPARE_WITH_TIMEOUT(instrs(), optimised, kPatience);

    QVERIFY(QFile::resize(file, 100));
    QTRY_VERIFY_WITH_TIMEOUT(window_->problem().contains("watched.tflite"), kPatience);
    QCOMPARE(instrs(), optimised);
  }

  void theNewestRequestWinsAndClosingDuringWorkIsSafe() {
    document().open(sample("shapes_float.tflite"));
    open(sample("shapes_int8.circle"));
    QCOMPARE(scene().model.info().format, FileFormat::Circle);
    for (int delay = 0; delay < 40; delay += 8) {
      init();
      document().open(sample("shapes_unoptimised.tflite"));
      QTest::qWait(delay);
    }
    QVERIFY(window_->close());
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
    QCOMPARE(passes::momentText(*document().timeline(), momentAt(*document().timeline(), document().step())),
             "fuse-scale-and-shift@1");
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
    const Step culprit = document().step();
    QVERIFY(window_->problem().contains("quantize-weights@"));
    QVERIFY(!scene().marked.empty());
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
    const std::size_t changes = scene().marked.size();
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

  void placesOperatorsAndRunsThemThere() {
    open(sample("shapes_float.tflite"));
    press(Qt::Key_4);
    const InstrId conv = selectFirst("Conv2D");
    choose({"Lowering", "Run this operator on", "reference"});
    const InstrId softmax = selectFirst("Softmax");
    choose({"Lowering", "Run every Softmax on", "reference"});
    QCOMPARE(shown()[conv].backend, BackendKind::Reference);
    QCOMPARE(shown()[softmax].backend, BackendKind::Reference);
    window_->showPanel("back-ends");
    settle();
    QVERIFY(textOf("reference-kernel").contains("Runs this Softmax"));
    QVERIFY(textOf("cpu-kernel").contains("Could run"));
    QCOMPARE(window_->findChild<QPlainTextEdit*>("shader")->toPlainText().contains("void main"),
             textOf("vulkan-kernel").contains("Could run"));

    press(Qt::Key_Home, Qt::ControlModifier);
    press(Qt::Key_R, Qt::ControlModifier);
    QCOMPARE(document().lastRun()->result.placement.at(BackendKind::Reference), 2);
    QVERIFY(textOf("results").contains("on reference (2), cpu ("));
    choose({"Lowering", "Clear overrides"});
    QCOMPARE(document().timeline()->result().modules()[0][conv].backend, BackendKind::Cpu);

    const QString partition = folder_.filePath("split.part");
    writeFile(toPath(partition), "[partition]\ndefault=reference\n[OPCODE]\nSOFTMAX=cpu\n");
    drop(partition);
    QCOMPARE(window_->findChild<QComboBox*>("backend")->currentText(), "reference");
    QCOMPARE(document().timeline()->result().modules()[0][softmax].backend, BackendKind::Cpu);
    writeFile(toPath(partition), "[partition]\ndefault=abacus\n");
    drop(partition);
    QVERIFY(window_->problem().contains("split.part") && window_->problem().contains("abacus"));
    QCOMPARE(removeButtons().size(), 1);
  }

  void linksMemoryAndProfileToTheSelection() {
    open(sample("shapes_float.tflite"));
    window_->showPanel("memory");
    press(Qt::Key_End, Qt::ControlModifier);
    const auto arena = [&] {
      return window_->findChild<ChartPanel*>("memory-map")->chart().lanes.at(BackendKind::Cpu);
    };
    const Chart::Lane planned = arena();
    QCOMPARE(planned.height, arenaBytes(shown(), BackendKind::Cpu));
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
    const auto answerDialog = [this](const QString& file) {
      QTimer::singleShot(0, this, [this, file] {
        auto* dialog = window_->findChild<QFileDialog*>();
        dialog->findChild<QLineEdit*>("fileNameEdit")->setText(file);
        static_cast<QDialog*>(dialog)->accept();
      });
    };
    answerDialog(trace);
    choose({"Run", "Export the profile"});
    QVERIFY(readFile(toPath(trace)).text().find("DepthwiseConv2D") != std::string_view::npos);

    const QString picture = folder_.filePath("profile.svg");
    answerDialog(picture);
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

  void takesAScreenshotFromTheCommandLine() {
    const QString program = qt(test::programPath("passlens").string());
    const QString picture = folder_.filePath("shot.png");
    const QStringList arguments{sample("shapes_unoptimised.tflite"), "--size", "1280x700", "--screenshot", picture};
    QCOMPARE(QProcess::execute(program, arguments + QStringList{"--after", "fuse-activation"}), 0);
    const QImage image = QImage(picture).convertToFormat(QImage::Format_RGB32);
    QCOMPARE(image.size(), QSize(1280, 700));
    const std::span pixels(reinterpret_cast<const QRgb*>(image.bits()), image.sizeInBytes() / sizeof(QRgb));
    QVERIFY(std::ranges::count(pixels, lightTheme().changed.rgb()) > 200);
    QCOMPARE(QProcess::execute(program, arguments + QStringList{"--after", "no-such-pass"}), 2);
    const QString plugin = qt(test::programPath("plugins/WrongPlugin.so").string());
    const QStringList withPlugin{"--load-pass", plugin, "--pipeline", "commute", "--after", "commute"};
    QCOMPARE(QProcess::execute(program, arguments + withPlugin), 0);
  }
};

QTEST_MAIN(WindowTest)
#include "WindowTest.moc"
