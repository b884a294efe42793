// Drives the real window with the mouse and the keyboard.
#include <QAction>
#include <QComboBox>
#include <QDropEvent>
#include <QLineEdit>
#include <QMimeData>
#include <QProcess>
#include <QPushButton>
#include <QTableView>
#include <QTemporaryDir>
#include <QTest>
#include <QTreeView>

#include "app/MainWindow.h"
#include "core/formats/Files.h"
#include "core/ir/Editor.h"
#include "core/ir/Naming.h"
#include "core/text/Printer.h"
#include "tests/support/Paths.h"
#include "views/Paths.h"
#include "views/graph/GraphPane.h"
#include "views/panels/RunPanel.h"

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

  void takesAScreenshotFromTheCommandLine() {
    const QString program = qt(test::programPath("passlens").string());
    const QString picture = folder_.filePath("shot.png");
    const QStringList arguments{sample("shapes_unoptimised.tflite"), "--size", "1100x700", "--screenshot", picture};
    QCOMPARE(QProcess::execute(program, arguments + QStringList{"--after", "fuse-activation"}), 0);
    const QImage image = QImage(picture).convertToFormat(QImage::Format_RGB32);
    QCOMPARE(image.size(), QSize(1100, 700));
    const std::span pixels(reinterpret_cast<const QRgb*>(image.bits()), image.sizeInBytes() / sizeof(QRgb));
    QVERIFY(std::ranges::count(pixels, lightTheme().changed.rgb()) > 200);
    QCOMPARE(QProcess::execute(program, arguments + QStringList{"--after", "no-such-pass"}), 2);
  }
};

QTEST_MAIN(WindowTest)
#include "WindowTest.moc"
