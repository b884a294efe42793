// What people expect of any window: dialogs, memory, several documents, a small screen, and names shown as they are.
#include <QCheckBox>
#include <QClipboard>
#include <QDockWidget>
#include <QLabel>
#include <QListView>
#include <QPushButton>
#include <QSettings>
#include <QTabWidget>
#include <QTextDocumentFragment>
#include <QToolTip>

#include "core/formats/ModelFile.h"
#include "core/ir/Editor.h"
#include "tests/app/WindowDriver.h"

using namespace passlens;
using namespace passlens::app;
using namespace passlens::views;

class WindowHabitsTest : public QObject, WindowDriver {
  Q_OBJECT

  void showWindowThatRemembers() {
    if (window_) window_->close();
    window_ = std::make_unique<MainWindow>(MainWindow::Memory::Keep);
    window_->resize(1200, 760);
    window_->show();
    QVERIFY(QTest::qWaitForWindowActive(window_.get()));
  }

  void triggerIn(QWidget& owner, const QString& text) {
    const QList<QAction*> actions = owner.actions();
    (*std::ranges::find(actions, text, [](const QAction* each) { return each->iconText(); }))->trigger();
    settle();
  }

  QDockWidget& dock(const char* name) { return *window_->findChild<QDockWidget*>(name); }

  static QStringList openNames() {
    QStringList names;
    for (const QMainWindow* window : openWindows()) names += QFileInfo(window->windowFilePath()).fileName();
    return names;
  }

  /// Its one operator's result, and its input, have this name.
  void openWithName(const std::string& name) {
    ModelBuilder builder(1);
    {
      Editor editor = builder.edit(ModuleId{0});
      const ObjectId x = editor.addTemporary({ElementType::Float32, {4}}, name);
      const ObjectId y = editor.addTemporary({ElementType::Float32, {4}}, name);
      editor.append(editor.appendBlock(), editor.addEval({OpKind::Tanh, {}, {x}, {y}}, {0}));
      editor.add(Input{editor.module()[x]});
      editor.add(Output{editor.module()[y]});
    }
    saveModel(std::move(builder).finish(), toPath(folder_.filePath("named.coco")));
    open(folder_.filePath("named.coco"));
  }

private slots:
  void initTestCase() {
    QCoreApplication::setAttribute(Qt::AA_DontUseNativeDialogs);
    QCoreApplication::setOrganizationName("PassLensTest");
    QSettings::setPath(QSettings::NativeFormat, QSettings::UserScope, folder_.path());
  }
  void init() {
    QSettings().clear();
    showNewWindow();
  }
  void cleanup() {
    window_.reset();
    qDeleteAll(openWindows());
  }

  void opensSavesAndExportsThroughDialogs() {
    answerWith(sample("shapes_int8.circle"));
    choose({"File", "Open…"});
    QCOMPARE(scene().model.info().format, FileFormat::Circle);
    answerWith(folder_.filePath("모델 stage"));
    choose({"File", "Save stage"});
    QCOMPARE(contentOf("모델 stage.circle").mid(4, 4), "CIR0");
    answerWith(folder_.filePath("graph.png"));
    choose({"File", "Export graph"});
    QVERIFY(QImage(folder_.filePath("graph.png")).height() > 1000);

    selectFirst("Conv2D");
    document().run();
    settle();
    window_->showPanel("values");
    settle();
    answerWith(folder_.filePath("values.npy"));
    click(window_->findChild<QPushButton*>("save-values"));
    QVERIFY(contentOf("values.npy").startsWith("\x93NUMPY"));
    answerWith(folder_.filePath("values.pdf"));
    triggerIn(*window_->findChild<QWidget*>("tensor"), "Export as a picture…");
    QVERIFY(contentOf("values.pdf").startsWith("%PDF"));
    answerWith("operator:Softmax");
    choose({"Debug", "Add breakpoint"});
    QCOMPARE(document().settings().breakpoints.size(), 1);
  }

  void remembersDocksAndRecentFiles() {
    showWindowThatRemembers();
    open(sample("shapes_float.tflite"));
    open(sample("shapes_int8.circle"));
    open(sample("shapes_labels.txt"));
    dock("Passes").close();
    window_->addDockWidget(Qt::LeftDockWidgetArea, &dock("Inspector"));
    choose({"File", "Close model"});

    showWindowThatRemembers();
    QCOMPARE(QSettings().value("recent").toStringList(),
             (QStringList{sample("shapes_int8.circle"), sample("shapes_float.tflite")}));
    choose({"File", "Open recent", sample("shapes_float.tflite")});
    QVERIFY(canvas().isVisible());
    QVERIFY(!dock("Passes").isVisible());
    QCOMPARE(window_->dockWidgetArea(&dock("Inspector")), Qt::LeftDockWidgetArea);
    choose({"Window", "Reset the layout"});
    choose({"File", "Open recent", "Clear"});
    QVERIFY(QSettings().value("recent").toStringList().isEmpty());

    showWindowThatRemembers();
    open(sample("shapes_float.tflite"));
    QVERIFY(dock("Passes").isVisible());
    QCOMPARE(window_->dockWidgetArea(&dock("Inspector")), Qt::RightDockWidgetArea);
  }

  void givesEachOfSeveralModelsAWindow() {
    window_->bench().files().open({sample("shapes_float.tflite"), sample("shapes_int8.circle")});
    QTRY_COMPARE(openNames(), (QStringList{"shapes_float.tflite", "shapes_int8.circle"}));
    window_->bench().files().open({sample("shapes_int8.circle"), sample("shapes_int8.tflite")});
    QTRY_COMPARE(openNames(), (QStringList{"shapes_float.tflite", "shapes_int8.circle", "shapes_int8.tflite"}));
    choose({"Window", "shapes_int8.circle"});
    QTRY_COMPARE(QApplication::activeWindow()->windowFilePath(), sample("shapes_int8.circle"));
    QTest::keyClick(QApplication::activeWindow(), Qt::Key_Tab, Qt::ControlModifier);
    QTRY_COMPARE(QApplication::activeWindow()->windowFilePath(), sample("shapes_int8.tflite"));
  }

  void fitsASmallScreen() {
    window_->resize(1024, 700);
    open(sample("shapes_unoptimised.tflite"));
    press(Qt::Key_N, Qt::ShiftModifier);
    press(Qt::Key_S);
    selectFirst("Conv2D");
    press(Qt::Key_R, Qt::ControlModifier);
    for (const QString& panel : panelIds()) {
      window_->showPanel(panel);
      settle();
      QCOMPARE(window_->size(), QSize(1024, 700));
    }
    window_->showPanel("values");
    settle();
    window_->findChild<QCheckBox*>("all-channels")->click();
    auto* sheet = window_->findChild<QListView*>("channels");
    const QAbstractItemModel* numbers = window_->findChild<QTableView*>("values")->model();
    const auto middle = [&] { return numbers->index(numbers->rowCount() / 2, numbers->columnCount() / 2).data(); };
    const QVariant inFirstChannel = middle();
    click(sheet->viewport(), sheet->visualRect(sheet->model()->index(1, 0)).center());
    QVERIFY(middle() != inFirstChannel);
    choose({"File", "Close model"});
  }

  void namesStayText() {
    const QString name = "=<b>1,\"2\"</b>&amp;%1";
    openWithName(name.toStdString() + "\t\xff");
    const QString shownName = name + "\\t\\xff";
    const auto asShown = [](const QString& markup) { return QTextDocumentFragment::fromHtml(markup).toPlainText(); };
    QVERIFY(textOf("inspector").contains(shownName));
    QTableView& operators = table("operators");
    const QModelIndex cell = operators.model()->index(0, operators.model()->columnCount() - 1);
    QCOMPARE(asShown(cell.data(Qt::ToolTipRole).toString()), shownName);
    const QPoint input = headerOf(scene().cardIndex.all().front());
    QHelpEvent hover(QEvent::ToolTip, input, canvas().mapToGlobal(input));
    QApplication::sendEvent(&canvas(), &hover);
    QVERIFY2(asShown(QToolTip::text()).contains("</b>&amp;%1"), qPrintable(QToolTip::text()));
    QToolTip::hideText();

    const QString field = "\"'" + QString(shownName).replace('"', "\"\"") + '"';
    operators.selectAll();
    triggerIn(operators, "Copy");
    QCOMPARE(QGuiApplication::clipboard()->text().section('\t', -1), field);
    answerWith(folder_.filePath("table.csv"));
    triggerIn(operators, "Export as CSV…");
    QCOMPARE(contentOf("table.csv").split('\n').value(1), ("0,Tanh,f32[4],,,,," + field + '\r').toUtf8());
    for (const QLabel* label : window_->findChildren<QLabel*>())
      QVERIFY(!label->text().contains("<b>1") || label->textFormat() == Qt::PlainText);
  }

  void restoresALayoutThatNamesOnlyTheThreeDocks() {
    QMainWindow earlier;
    for (const char* name : {"Passes", "Inspector", "Panels"}) {
      auto* each = new QDockWidget;
      each->setObjectName(name);
      earlier.addDockWidget(Qt::TopDockWidgetArea, each);
    }
    window_.reset();
    QSettings().setValue("docks", earlier.saveState());
    showWindowThatRemembers();
    open(sample("shapes_float.tflite"));
    for (const char* name : {"Passes", "Inspector", "Panels"})
      QCOMPARE(window_->dockWidgetArea(&dock(name)), Qt::TopDockWidgetArea);
    choose({"Window", "Reset the layout"});
  }

  void everyPanelComesForwardByItsMenuItemOrKeys() {
    showNewWindow();
    open(sample("shapes_float.tflite"));
    const auto* tabs = window_->findChild<QTabWidget*>("panels");
    for (const PanelInfo& panel : allPanels()) {
      const bool isTab = panel.area == PanelArea::Bottom;
      QDockWidget& holder = dock(isTab ? "Panels" : panel.title);
      holder.close();
      choose({"Window", "Show a panel", panel.title});
      QVERIFY2(holder.isVisible(), panel.id);
      if (isTab) QCOMPARE(tabs->tabText(tabs->currentIndex()), panel.title);
    }
    press(Qt::Key_2, Qt::AltModifier);
    QCOMPARE(tabs->tabText(tabs->currentIndex()), "Tensors");
  }
};

QTEST_MAIN(WindowHabitsTest)
#include "WindowHabitsTest.moc"
