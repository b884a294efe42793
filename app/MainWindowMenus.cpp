// The window's actions, menus and file dialogs.
#include <QApplication>
#include <QDockWidget>
#include <QFileInfo>
#include <QMenuBar>
#include <QMessageBox>
#include <QSettings>

#include "app/FileDialogs.h"
#include "app/MainWindow.h"
#include "app/tools/Tools.h"
#include "core/formats/Files.h"
#include "core/support/Error.h"
#include "engine/session/ChromeTrace.h"
#include "views/QtPaths.h"
#include "views/graph/GraphExport.h"
#include "views/graph/GraphPane.h"
#include "views/panels/ValuesPanel.h"

namespace passlens::app {

using namespace views;

namespace {

/// In the order of MainWindow::steps_.
std::array<engine::Moment, 4> stepsFrom(const engine::Timeline& timeline, engine::Moment from) {
  return {previousPass(timeline, from), previousRewrite(timeline, from), nextRewrite(timeline, from),
          nextPass(timeline, from)};
}

}  // namespace

QAction* MainWindow::makeAction(const char* name, const QString& text, const QList<QKeySequence>& keys,
                                const std::function<void()>& act) {
  auto* action = new QAction(text, this);
  action->setObjectName(name);
  action->setShortcuts(keys);
  if (!keys.isEmpty()) action->setToolTip(action->toolTip() + " (" + keys[0].toString(QKeySequence::NativeText) + ')');
  if (act) connect(action, &QAction::triggered, this, act);
  return action;
}

QAction* MainWindow::addToolAction(const char* name, const QString& text, const QList<QKeySequence>& keys,
                                   const std::function<void()>& act, const std::function<bool()>& isEnabled) {
  QAction* action = makeAction(name, text, keys, [this, act] {
    try {
      showProblem({});
      act();
    } catch (const Error& error) {
      showProblem(error.what());
    }
  });
  toolsMenu_->addAction(action);
  updaters_ +=
      [this, action, isEnabled] { action->setEnabled(isEnabled ? isEnabled() : document_.snapshot() != nullptr); };
  return action;
}

void MainWindow::makeActions() {
  open_ = makeAction("open", "&Open…", {QKeySequence::Open}, [this] { chooseModels(); });
  run_ = makeAction("run", "&Run this stage", {Qt::CTRL | Qt::Key_R}, [this] { run(); });
  cancel_ = makeAction("cancel", "&Cancel", {Qt::CTRL | Qt::Key_Period}, [this] { cancelAll(); });
  trace_ = makeAction("trace", "Export the profile as a Chrome &trace…", {}, [this] { chooseWhereToTrace(); });
  trace_->setIconText("Export…");
  back_ = makeAction("back", "Back", {QKeySequence::Back, Qt::Key_Backspace}, [this] { document_.revisit(-1); });
  forward_ = makeAction("forward", "Forward", {QKeySequence::Forward}, [this] { document_.revisit(1); });
  back_->setIcon(icon("back"));
  forward_->setIcon(icon("forward"));

  hideIdle_ = makeAction("hide-idle", "&Hide idle passes", {}, {});
  hideIdle_->setCheckable(true);
  hideIdle_->setChecked(true);
  dark_ = makeAction("dark", "Dar&k theme", {Qt::CTRL | Qt::Key_T}, [this] { setDark(dark_->isChecked()); });
  dark_->setCheckable(true);
  dark_->setChecked(currentTheme().dark);

  const auto addStep = [this](const char* name, const QString& text, const QKeySequence& keys) {
    steps_ += makeAction(name, text, {keys}, [this, index = steps_.size()] {
      document_.goTo(stepsFrom(*document_.timeline(), document_.step())[index]);
    });
    steps_.last()->setIcon(icon(name));
  };
  addStep("previous-pass", "Previous pass", Qt::Key_B);
  addStep("previous-rewrite", "Previous rewrite", Qt::SHIFT | Qt::Key_B);
  addStep("next-rewrite", "Next rewrite", Qt::SHIFT | Qt::Key_N);
  addStep("next-pass", "Next pass", Qt::Key_N);
}

void MainWindow::makeFileMenu() {
  QMenu* menu = menuBar()->addMenu("&File");
  menu->addAction(open_);
  QMenu* recentMenu = menu->addMenu("Open &recent");
  membersMenu_ = menu->addMenu("&Models in this file");
  connect(menu, &QMenu::aboutToShow, this, [this, recentMenu] {
    fillRecentMenu(recentMenu);
    membersMenu_->clear();
    for (const QString& member : document_.members()) {
      QAction* action =
          membersMenu_->addAction(menuText(member), this, [this, member] { document_.open(document_.file(), member); });
      action->setCheckable(true);
      action->setChecked(member == document_.member());
    }
    membersMenu_->menuAction()->setVisible(!membersMenu_->isEmpty());
  });
  menu->addAction("&New window", QKeySequence::New, this, [this] { openWindow(); });
  menu->addSeparator();
  needModel_ = {
      makeAction("reload", "Re&load", {Qt::Key_F5}, [this] { document_.reload(); }),
      makeAction("save", "&Save stage as…", {QKeySequence::Save}, [this] { chooseWhereToSave(); }),
      makeAction("export", "&Export graph…", {Qt::CTRL | Qt::SHIFT | Qt::Key_E, Qt::CTRL | Qt::ALT | Qt::Key_E},
                 [this] { chooseWhereToExport(); }),
      makeAction("close", "&Close model", {Qt::CTRL | Qt::Key_W}, [this] { document_.close(); })};
  menu->addActions(needModel_);
  menu->addSeparator();
  menu->addAction("&Quit", Qt::CTRL | Qt::Key_Q, qApp, &QApplication::closeAllWindows);
}

void MainWindow::makeOtherMenus() {
  QMenu* graph = menuBar()->addMenu("&Graph");
  graph_->fillMenu(*graph);
  graph->addSeparator();
  graph->addActions({back_, forward_});
  graph->addAction("Model &properties", Qt::CTRL | Qt::Key_Return, this,
                   [this] { document_.select({document_.selection().module}); });

  QMenu* passes = menuBar()->addMenu("&Passes");
  passes->addActions(steps_);
  passes->addAction("&First stage", Qt::CTRL | Qt::Key_Home, this, [this] { document_.goTo({}); });
  passes->addAction("&Last stage", Qt::CTRL | Qt::Key_End, this, [this] { document_.goTo({SIZE_MAX}); });
  passes->addSeparator();
  passes->addAction(hideIdle_);

  makeDebugMenu();
  makeLoweringMenu();
  menuBar()->addMenu("&Run")->addActions({run_, cancel_, trace_});
  toolsMenu_ = menuBar()->addMenu("&Tools");
  for (const auto add : {addOutsideTool, addCompareTool, addExtractTool, addReduceTool, addCheckTool, addReportTool}) {
    add(*this);
    toolsMenu_->addSeparator();
  }
  QMenu* examples = menuBar()->addMenu("&Examples");
  connect(
      examples, &QMenu::aboutToShow, this, [this, examples] { fillExamplesMenu(examples); }, Qt::SingleShotConnection);

  QMenu* window = menuBar()->addMenu("&Window");
  for (const QDockWidget* dock : std::as_const(docks_)) needModel_ += dock->toggleViewAction();
  needModel_ += makeAction("reset-docks", "&Reset the layout", {}, [this] { resetDocks(); });
  window->addActions(needModel_.last(docks_.size() + 1));
  window->addSeparator();
  window->addAction(dark_);
  window->addSeparator();
  addWindowList(window);

  menuBar()->addMenu("&Help")->addAction("&About PassLens", this, [this] {
    QMessageBox::about(this, "About PassLens",
                       "PassLens " PASSLENS_VERSION
                       "\n\nAn IR inspector and pass debugger for .tflite and .circle models.");
  });
}

void MainWindow::updateActions() {
  const engine::Timeline* timeline = document_.timeline();
  for (QAction* action : std::as_const(needModel_)) action->setEnabled(timeline);
  for (int index = 0; index < steps_.size(); ++index) {
    const engine::Moment now = document_.step();
    const bool isReached = timeline && now.stage < timeline->stages.size();
    steps_[index]->setEnabled(isReached && stepsFrom(*timeline, now)[index] != now);
  }
  run_->setEnabled(document_.snapshot() && !hasErrors(document_.snapshot()->stage().diagnostics));
  cancel_->setEnabled(document_.canCancel() || graph_->canCancel() || values_->isReading() ||
                      std::ranges::any_of(toolJobs_, &Job::isBusy));
  back_->setEnabled(document_.canRevisit(-1));
  forward_->setEnabled(document_.canRevisit(1));
  trace_->setEnabled(document_.lastRun() != nullptr);
  for (const std::function<void()>& update : std::as_const(updaters_)) update();
}

void MainWindow::setDark(bool dark) {
  dark_->setChecked(dark);
  for (const MainWindow* window : openWindows()) window->dark_->setChecked(dark);
  applyTheme(dark ? darkTheme() : lightTheme());
  if (memory_ == Memory::Keep) QSettings().setValue("dark", dark);
}

void MainWindow::cancelAll() {
  document_.cancel();
  document_.cancelSaving();
  graph_->cancel();
  values_->stopReading();
  for (Job* job : std::as_const(toolJobs_)) job->cancel();
}

void MainWindow::chooseWhereToSave() {
  QStringList filters{"LiteRT (*.tflite)", "Circle (*.circle)", "Text form (*.coco)"};
  if (document_.snapshot()->model.info().format == FileFormat::Circle) filters.swapItemsAt(0, 1);
  const QString file = askWhereToWrite(this, "Save this stage", stemOf(document_.file()) + "-stage", filters);
  if (!file.isEmpty()) document_.saveStage(file);
}

void MainWindow::exportTo(const QString& file, const Writer& write) {
  if (exportJob_.isBusy())
    return showProblem("Another file is still being exported. Wait for it, or cancel it, and export again.");
  exportJob_.start([this, file, write](const std::stop_token& stop) {
    write(toPath(file), stop);
    return [this, file] { Q_EMIT document_.noted("Exported " + file); };
  });
}

void MainWindow::chooseWhereToExport() {
  const std::shared_ptr<const Scene> scene = graph_->canvas().scene();
  if (!scene) return showProblem("There is no picture to export yet.");
  const std::vector<float> heat = graph_->canvas().heat().byCard;
  const QString file = askWhereToWrite(this, "Export the graph", stemOf(document_.file()) + "-graph",
                                       {"SVG (*.svg)", "PNG (*.png)", "PDF (*.pdf)", "Graphviz (*.dot)"});
  if (file.isEmpty()) return;
  exportTo(file, [scene, heat](const std::filesystem::path& path, const std::stop_token& stop) {
    exportScene(*scene, path, heat, stop);
  });
}

void MainWindow::offerExportOf(QWidget* chart) {
  chart->setContextMenuPolicy(Qt::ActionsContextMenu);
  chart->addAction("Export as a picture…", this, [this, chart] {
    const QString file =
        askWhereToWrite(this, "Export the picture", stemOf(document_.file()) + '-' + chart->objectName(),
                        {"SVG (*.svg)", "PNG (*.png)", "PDF (*.pdf)"});
    if (file.isEmpty()) return;
    try {
      exportWidget(*chart, toPath(file));
      Q_EMIT document_.noted("Exported " + file);
    } catch (const Error& error) {
      showProblem(error.what());
    }
  });
}

void MainWindow::chooseWhereToTrace() {
  const std::shared_ptr<const RunReport> report = document_.lastRun();
  const QString file =
      askWhereToWrite(this, "Export the profile", stemOf(document_.file()) + "-trace", {"Chrome trace (*.json)"});
  if (file.isEmpty()) return;
  exportTo(file, [report](const std::filesystem::path& path, const std::stop_token&) {
    writeFile(path, engine::chromeTrace(report->result));
  });
}

}  // namespace passlens::app
