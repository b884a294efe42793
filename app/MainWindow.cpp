#include "app/MainWindow.h"

#include <QApplication>
#include <QBoxLayout>
#include <QDockWidget>
#include <QFileInfo>
#include <QLabel>
#include <QMouseEvent>
#include <QProgressBar>
#include <QScreen>
#include <QSettings>
#include <QSplitter>
#include <QStatusBar>
#include <QTabWidget>

#include "core/ir/Naming.h"
#include "views/Threads.h"
#include "views/graph/GraphPane.h"
#include "views/panels/BackendsPanel.h"
#include "views/panels/ChartPanel.h"
#include "views/panels/RunPanel.h"
#include "views/panels/TablePanel.h"
#include "views/panels/TimelinePanel.h"
#include "views/panels/ValuesPanel.h"
#include "views/panels/WelcomePage.h"

namespace passlens::app {

using namespace views;

namespace {

constexpr const char* kHints =
    "Drag or scroll to pan  ·  Ctrl+scroll zooms  ·  Space fits  ·  / searches  ·  N and B step, with Shift by rewrite";
constexpr std::array kDockAreas{Qt::LeftDockWidgetArea, Qt::RightDockWidgetArea, Qt::BottomDockWidgetArea};
constexpr int kActivityDelayMilliseconds = 150;
constexpr int kNoteMilliseconds = 6000;

bool isLowered(const Model& model) {
  return std::ranges::any_of(model.modules(), [](const Module& module) {
    return std::ranges::any_of(module.blocks(), [&](BlockId block) { return module[block].backend.has_value(); });
  });
}

}  // namespace

MainWindow::MainWindow(Memory memory, const QString& file) : memory_(memory) {
  if (!file.isEmpty()) document_.open(file);
  const QSettings settings;
  const bool remembers = memory == Memory::Keep;
  applyTheme(remembers && settings.value("dark").toBool() ? darkTheme() : lightTheme());
  setFont(QApplication::font());  // The first window is older than the theme.
  setWindowIcon(icon("passlens"));
  setAcceptDrops(true);
  resize(kUsualSize.boundedTo(screen()->availableSize()));

  makeActions();
  makeCentre();
  makeDocks();
  makeFileMenu();
  makeOtherMenus();
  connectViews();
  if (remembers) {
    restoreGeometry(settings.value("geometry").toByteArray());
    dockState_ = settings.value("docks").toByteArray();
  }
  showFile();
  showSnapshot();
  showRun();
  applyStyleSheet();
}

MainWindow::~MainWindow() {
  // The views outlive the members that their signals would reach.
  for (const QObject* child : findChildren<QObject*>()) {
    child->disconnect(this);
    child->disconnect(&document_);
  }
}

void MainWindow::makeCentre() {
  welcome_ = new WelcomePage(open_);
  graph_ = new GraphPane(back_, forward_);

  banner_ = plainLabel();
  banner_->setObjectName("problem");
  banner_->setWordWrap(true);
  banner_->setTextInteractionFlags(Qt::TextSelectableByMouse);
  QAction* dismiss = makeAction("dismiss", "Dismiss", {}, [this] { showProblem({}); });
  QWidget* bannerRow = row({banner_, toolButton(dismiss)}, "problem");
  bannerRow->hide();
  setCentralWidget(new QWidget);
  QBoxLayout* column = stack(centralWidget(), {bannerRow});
  column->addWidget(welcome_, 1);
  column->addWidget(graph_, 1);

  activity_ = plainLabel({}, "faint");
  auto* bar = new QProgressBar;
  bar->setRange(0, 0);
  progress_ = row({activity_, bar, toolButton(cancel_)});
  status_ = new ElidedLabel("faint");
  statusBar()->setContentsMargins(8, 0, 4, 0);
  statusBar()->addWidget(status_, 1);
  statusBar()->addPermanentWidget(progress_);
  statusBar()->setSizeGripEnabled(false);
  statusBar()->setFixedHeight(26);
  progress_->hide();
}

QStringList MainWindow::panelNames() {
  return {"operators", "tensors", "bags", "changes", "run", "profile", "values", "back-ends", "memory", "diagnostics"};
}

QWidget* MainWindow::makePanel(const QString& name) {
  if (name == "run") return runPanel_ = new RunPanel(run_, cancel_);
  if (name == "values") return values_ = new ValuesPanel;
  if (name == "back-ends") return backends_ = new BackendsPanel;
  if (name == "memory") {
    auto* splitter = new QSplitter;
    splitter->setHandleWidth(1);
    splitter->addWidget(memoryMap_ = new ChartPanel("memory-map"));
    splitter->addWidget(tables_["global-data"] = new TablePanel("global-data"));
    splitter->setSizes({660, 490});
    return splitter;
  }
  TablePanel* table = tables_[name] = new TablePanel(name);
  if (name != "profile") return table;
  auto* both = new QWidget;
  profileChart_ = new ChartPanel("profile-chart");
  stack(both, {row({profileChart_, toolButton(trace_)}), table});
  return both;
}

void MainWindow::makeDocks() {
  timeline_ = new TimelinePanel(steps_, hideIdle_);
  inspector_ = new Inspector;
  tabs_ = new QTabWidget;
  tabs_->setObjectName("panels");
  connect(tabs_, &QTabWidget::tabBarClicked, this, [this] { panelWasChosen_ = true; });
  for (const QString& name : panelNames())
    tabs_->addTab(makePanel(name), name[0].toUpper() + name.mid(1).replace('-', ' '));

  const auto dock = [this](const QString& title, QWidget* content) {
    auto* holder = new QDockWidget(title);
    holder->setObjectName(title);
    holder->setWidget(content);
    holder->setFeatures(QDockWidget::DockWidgetMovable | QDockWidget::DockWidgetClosable);
    addDockWidget(kDockAreas[docks_.size()], holder);
    holder->hide();
    docks_ += holder;
  };
  dock("Passes", timeline_);
  dock("Inspector", inspector_);
  dock("Panels", tabs_);
  docks_.last()->setTitleBarWidget(new QWidget);
  setCorner(Qt::BottomRightCorner, Qt::RightDockWidgetArea);
}

void MainWindow::connectViews() {
  connect(&document_, &Document::fileChanged, this, &MainWindow::showFile);
  connect(&document_, &Document::snapshotChanged, this, &MainWindow::showSnapshot);
  connect(&document_, &Document::selectionChanged, this, &MainWindow::showSelection);
  connect(&document_, &Document::runChanged, this, &MainWindow::showRun);
  connect(&document_, &Document::settingsChanged, this, [this] {
    showProblem({});
    showSettings();
    showSelection();
  });
  connect(runPanel_, &RunPanel::backendChosen, this, [this](BackendId backend) {
    document_.change([backend](Settings& settings) { settings.options.backend = backend; });
  });
  connect(&document_, &Document::runFailed, runPanel_, &RunPanel::setProblem);
  connect(&document_, &Document::failed, this, &MainWindow::showProblem);
  connect(&document_, &Document::noted, this,
          [this](const QString& note) { statusBar()->showMessage(note, kNoteMilliseconds); });

  connect(welcome_, &WelcomePage::fileChosen, this, [this](const QString& file) { document_.open(file); });
  connect(graph_, &GraphPane::selected, &document_, &Document::select);
  connect(graph_, &GraphPane::viewChanged, this, &MainWindow::showLoweredStage);
  connect(graph_, &GraphPane::problemFound, this, &MainWindow::showProblem);
  connect(values_, &ValuesPanel::problemFound, this, &MainWindow::showProblem);
  addToolJob(exportJob_);
  connect(timeline_, &TimelinePanel::stepChosen, &document_, &Document::goTo);
  connect(timeline_, &TimelinePanel::pipelineChosen, this, &MainWindow::choosePipeline);
  for (ChartPanel* chart : {memoryMap_, profileChart_}) offerExportOf(chart);
  for (const ChartPanel* chart : {memoryMap_, profileChart_})
    connect(chart, &ChartPanel::selected, &document_, &Document::select);
  offerExportOf(values_);
  for (const TablePanel* table : std::as_const(tables_)) {
    connect(table, &TablePanel::selected, &document_, &Document::select);
  }
  for (const PageView* page : {&inspector_->page(), &runPanel_->results()}) {
    connect(page, &PageView::selected, &document_, &Document::select);
    connect(page, &PageView::stepChosen, &document_, &Document::goTo);
  }

  // Work that is over in a moment does not flash a progress bar.
  activityDelay_.setSingleShot(true);
  activityDelay_.setInterval(kActivityDelayMilliseconds);
  connect(&activityDelay_, &QTimer::timeout, this, &MainWindow::showActivity);
  watchJobs();
}

void MainWindow::watchJobs() {
  for (const Job* job : findChildren<Job*>())
    connect(job, &Job::busyChanged, this, &MainWindow::followJobs, Qt::UniqueConnection);
  for (const TablePanel* table : findChildren<TablePanel*>())
    connect(table, &TablePanel::problemFound, this, &MainWindow::showProblem, Qt::UniqueConnection);
}

void MainWindow::followJobs() {
  updateActions();
  if (progress_->isVisible()) showActivity();
  if (!activityDelay_.isActive()) activityDelay_.start();
  if (closesWhenWritten_ && !isWriting()) QMetaObject::invokeMethod(this, &QWidget::close, Qt::QueuedConnection);
}

void MainWindow::choosePipeline(const QString& pipeline) {
  showProblem({});
  graph_->setFocus();
  document_.setPipeline(pipeline);
}

QStringList MainWindow::activities() const {
  QStringList list;
  for (const Job* job : findChildren<Job*>()) {
    if (job->isBusy()) list += job->activity();
  }
  return list;
}

void MainWindow::showActivity() {
  const QStringList list = activities();
  activity_->setText(list.join(", ") + "… ");
  progress_->setVisible(!list.isEmpty());
}

QString MainWindow::problem() const { return banner_->text(); }

void MainWindow::showProblem(const QString& message) {
  constexpr int kLongest = 600;
  // It may say that the file was not written.
  if (!message.isEmpty() && std::exchange(closesWhenWritten_, false)) statusBar()->clearMessage();
  banner_->setText(message.size() > kLongest ? message.left(kLongest) + "…" : message);
  banner_->parentWidget()->setVisible(!message.isEmpty());
}

void MainWindow::setDocksShown(bool shown) {
  if (std::exchange(showsDocks_, shown) == shown) return;
  if (shown) {
    if (!restoreState(dockState_)) resetDocks();
    return;
  }
  dockState_ = saveState();
  if (memory_ == Memory::Keep) QSettings().setValue("docks", dockState_);
  for (QDockWidget* dock : std::as_const(docks_)) dock->hide();
}

void MainWindow::resetDocks() {
  for (int index = 0; QDockWidget * dock : std::as_const(docks_)) {
    addDockWidget(kDockAreas[index++], dock);
    dock->show();
  }
  resizeDocks({docks_[0], docks_[1]}, {std::min(290, width() / 5), std::min(330, width() / 4)}, Qt::Horizontal);
  resizeDocks({docks_[2]}, {std::max(height() / 4, 224)}, Qt::Vertical);
}

void MainWindow::showFile() {
  const QString& file = document_.file();
  const QString name = QFileInfo(file).fileName() + (document_.members().isEmpty() ? "" : " › " + document_.member());
  const bool isAnother = windowFilePath() != file;
  setWindowFilePath(file);
  setWindowTitle(file.isEmpty() ? "PassLens" : name + " – PassLens");
  showProblem({});
  welcome_->setHidden(!file.isEmpty());
  graph_->setHidden(file.isEmpty());
  setDocksShown(!file.isEmpty());
  if (file.isEmpty()) return welcome_->setRecentFiles(recentFiles());
  if (!isAnother) return;

  panelWasChosen_ = false;
  graph_->setFocus();
  if (const QString picture = sampleInputFor(file); !picture.isEmpty()) runPanel_->offerInput(picture);
  if (document_.members().size() > 1) {
    statusBar()->showMessage(
        QString("This file holds %1 models; the File menu lists them.").arg(document_.members().size()),
        3 * kNoteMilliseconds);
  }
  setRecentFiles(QStringList(file) + recentFiles());
}

void MainWindow::showSnapshot() {
  const engine::SharedSnapshot& snapshot = document_.snapshot();
  discard(std::exchange(shown_, snapshot));
  const std::vector<Diagnostic> diagnostics = snapshot ? snapshot->diagnostics() : std::vector<Diagnostic>();
  timeline_->show(snapshot);
  timeline_->setPipeline(document_.pipeline());
  runPanel_->show(snapshot);
  tables_["changes"]->setSource([snapshot] { return snapshot ? changeTable(*snapshot) : Table(); });
  tables_["diagnostics"]->setSource([diagnostics] { return diagnosticTable(diagnostics); });
  tabs_->setTabText(tabs_->indexOf(tables_["diagnostics"]),
                    diagnostics.empty() ? "Diagnostics" : QString("Diagnostics (%1)").arg(diagnostics.size()));
  if (snapshot && !panelWasChosen_) {
    tabs_->setCurrentWidget(tables_[hasErrors(diagnostics) ? "diagnostics"
                                    : snapshot->hasDiff()  ? "changes"
                                                           : "operators"]);
  }
  listModule();
  showSettings();
  showSelection();
}

void MainWindow::listModule() {
  const Model model = document_.snapshot() ? document_.snapshot()->model : Model();
  const ModuleId module = listedModule_ = document_.selection().module;
  tables_["operators"]->setSource([=] { return operatorTable(model, module); });
  tables_["tensors"]->setSource([=] { return tensorTable(model, module); });
  tables_["bags"]->setSource([=] { return bagTable(model, module); });
  tables_["global-data"]->setSource([=] { return globalDataTable(model); });
  memoryMap_->setSource([=] { return memoryChart(model, module); });
}

void MainWindow::showSelection() {
  const Location& selection = document_.selection();
  if (selection.module != listedModule_) listModule();
  graph_->show(document_.snapshot(), selection.module);
  graph_->setSelection(selection);
  inspector_->show(document_.snapshot(), selection);
  values_->show(document_.snapshot(), selection, document_.lastRun());
  backends_->show(document_.snapshot(), selection, document_.settings().options.lowering.device);
  for (ChartPanel* chart : {memoryMap_, profileChart_}) chart->setSelection(selection);
  for (TablePanel* table : std::as_const(tables_)) table->setSelection(selection);
  const Module* module = document_.snapshot() ? document_.snapshot()->moduleWith(selection) : nullptr;
  status_->setText(module ? qt(describe(*module, selection.entity)) : document_.snapshot() ? kHints : "");
  updateActions();
}

void MainWindow::showRun() {
  const std::shared_ptr<const RunReport>& report = document_.lastRun();
  runPanel_->setReport(report);
  values_->show(document_.snapshot(), document_.selection(), report);
  tables_["profile"]->setSource([report] { return report ? profileTable(report->result) : profileTable({}); });
  profileChart_->setSource([report] { return report ? profileChart(report->result) : Chart(); });
  profileChart_->parentWidget()->setVisible(report != nullptr);
  graph_->setRun(report);
}

/// The lowering view has nothing to say about the model as it was opened.
void MainWindow::showLoweredStage() {
  const engine::Timeline* timeline = document_.timeline();
  if (!rulesOf(graph_->view()).needsLowering || !timeline || document_.step().stage > 0) return;
  if (!isLowered(timeline->stages[0].model) && isLowered(timeline->stages.back().model)) {
    document_.goTo({timeline->stages.size() - 1});
  }
}

void MainWindow::showPanel(const QString& name) {
  panelWasChosen_ = true;
  tabs_->setCurrentIndex(static_cast<int>(panelNames().indexOf(name)));
  if (document_.timeline()) docks_.last()->show();
}

void MainWindow::showToolPanel(QWidget* panel, const QString& title) {
  if (tabs_->indexOf(panel) < 0) tabs_->addTab(panel, title);
  watchJobs();
  panelWasChosen_ = true;
  tabs_->setCurrentWidget(panel);
  docks_.last()->show();
}

void MainWindow::addToolJob(Job& job) {
  toolJobs_ += &job;
  connect(&job, &Job::failed, this, &MainWindow::showProblem);
}

void MainWindow::run() {
  showPanel("run");
  try {
    document_.run(runPanel_->request());
  } catch (const std::exception& error) {
    runPanel_->setProblem(error.what());
  }
}

void MainWindow::mousePressEvent(QMouseEvent* event) {
  if (event->button() == Qt::BackButton) back_->trigger();
  if (event->button() == Qt::ForwardButton) forward_->trigger();
}

}  // namespace passlens::app
