// The window from end to end: opening, saving, reloading and closing.
#include <QComboBox>
#include <QLineEdit>
#include <QProcess>
#include <QPushButton>
#include <QTableView>
#include <QTest>

#include "core/formats/Files.h"
#include "core/ir/Editor.h"
#include "core/ir/Naming.h"
#include "core/text/Printer.h"
#include "tests/app/WindowDriver.h"
#include "tests/support/Backends.h"
#include "tests/support/Paths.h"
#include "views/QtPaths.h"

using namespace passlens;
using namespace passlens::app;
using namespace passlens::views;

namespace {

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

class WindowTest : public QObject, WindowDriver {
  Q_OBJECT

  QString write(ModelBuilder builder, const char* name) {
    writeFile(toPath(folder_.filePath(name)), printModel(std::move(builder).finish()));
    return folder_.filePath(name);
  }

private slots:
  void init() { showNewWindow(); }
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
    QVERIFY(!scene().changed.empty());
    QVERIFY(table("changes").isVisible() && table("changes").model()->rowCount() > 1);
    QCOMPARE(document().selection(), conv);

    press(Qt::Key_B);
    QCOMPARE(document().snapshot()->step, engine::Moment());
    QVERIFY(scene().changed.empty());
    QCOMPARE(scene().cards.size(), cards);

    press(Qt::Key_R, Qt::ControlModifier);
    const engine::RankedClass best = document().lastRun()->rankings.at(0).classes.at(0);
    QVERIFY(best.score > 0.5 && !best.label.empty());
    QVERIFY(textOf("results").contains(qt(best.label)));

    // The last stage, computed anew for the other back end, gives the same answer.
    press(Qt::Key_End, Qt::ControlModifier);
    window_->findChild<QComboBox*>("backend")->setCurrentText("reference");
    click(window_->findChild<QPushButton*>("run"));
    QVERIFY(!document().lastRun()->result.placement.contains(test::kCpu));
    QCOMPARE(document().snapshot()->model[conv.module][conv.entity.as<Instr>()].backend, test::kReference);
    QCOMPARE(document().lastRun()->rankings[0].classes[0].label, best.label);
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
    QCOMPARE(QProcess::execute(program, arguments + QStringList{"--step", "copy=cp {in} {out}", "--after", "copy"}), 0);
    QCOMPARE(QProcess::execute(program, arguments + QStringList{sample("shapes_int8.circle")}), 2);
  }
};

QTEST_MAIN(WindowTest)
#include "WindowTest.moc"
