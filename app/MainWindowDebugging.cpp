// The Debug and Examples menus, and the list of what the user has set.
#include <QFileDialog>
#include <QInputDialog>
#include <QMenuBar>

#include "app/MainWindow.h"
#include "core/ir/Naming.h"
#include "core/ir/Statistics.h"
#include "core/support/Text.h"
#include "passes/pipelines/AddedPasses.h"
#include "views/QtPaths.h"
#include "views/graph/GraphPane.h"
#include "views/panels/PipelineEditor.h"
#include "views/panels/RunPanel.h"
#include "views/panels/TimelinePanel.h"

namespace passlens::app {

using namespace views;
using engine::Breakpoint;

namespace {

std::string breakpointText(const Breakpoint& breakpoint) {
  constexpr std::array kWords{"pass ", "", "any ", "a fault", "a value mismatch"};
  return std::string("Break on ") + kWords[static_cast<int>(breakpoint.kind)] + breakpoint.name;
}

std::string rewriteText(const passes::RewriteKey& key) {
  if (key.origins[0] < 0) return "a rewrite of " + key.pass;
  return key.pass + (key.anchorKind == EntityKind::Instr ? " at " : " at tensor ") + originsText(key.origins);
}

/// Each with the change that takes it back.
std::vector<std::pair<std::string, SettingsChange>> listSettings(const Settings& settings,
                                                                 const engine::Snapshot& snapshot) {
  std::vector<std::pair<std::string, SettingsChange>> list;
  const passes::LoweringOptions& lowering = settings.options.lowering;
  const auto addOverrides = [&](auto member, const auto& textOf) {
    for (const auto& [key, backend] : lowering.*member) {
      list.emplace_back(textOf(key) + " on " + std::string(nameOf(backend)),
                        [member, key = key](Settings& now) { (now.options.lowering.*member).erase(key); });
    }
  };
  addOverrides(&passes::LoweringOptions::byKind, [](const std::string& kind) { return "Every " + kind; });
  addOverrides(&passes::LoweringOptions::byName, [](const std::string& name) { return printable(name); });
  addOverrides(&passes::LoweringOptions::byIndex, [](const std::pair<ModuleId, std::int32_t>& place) {
    const std::string subgraph = place.first.value ? " of subgraph " + std::to_string(place.first.value) : "";
    return "Operator " + originsText({place.second}) + subgraph;
  });
  for (const std::string& pass : settings.skippedPasses)
    list.emplace_back("Off: " + pass, [pass](Settings& now) { now.skippedPasses.erase(pass); });
  for (const passes::RewriteKey& key : settings.options.disabledRewrites)
    list.emplace_back("Off: " + rewriteText(key), [key](Settings& now) { now.options.disabledRewrites.erase(key); });
  for (const Breakpoint& each : settings.breakpoints)
    list.emplace_back(breakpointText(each), [each](Settings& now) { std::erase(now.breakpoints, each); });
  if (settings.base && snapshot.base)
    list.emplace_back("Base: " + snapshot.baseTitle(), [](Settings& now) { now.base.reset(); });
  return list;
}

QStringList breakpointSuggestions(const engine::Snapshot& snapshot) {
  QStringList texts;
  for (const engine::Stage& stage : snapshot.timeline->stages) {
    if (!stage.pass.empty()) texts += "pass:" + qt(stage.pass);
  }
  for (const Module& module : snapshot.model.modules()) {
    for (const auto& entry : operatorCounts(module)) texts += "operator:" + qt(entry.first);
  }
  texts.removeDuplicates();
  return texts + QStringList{"fault", "mismatch"};
}

QString exampleFile(std::string_view pass) { return companionPath("examples") + '/' + qt(pass) + ".coco"; }

}  // namespace

std::pair<const Module*, InstrId> MainWindow::selectedInstr() const {
  const InstrId instr = document_.snapshot() ? document_.snapshot()->instrFor(document_.selection()) : InstrId{};
  return {instr ? &document_.snapshot()->model[document_.selection().module] : nullptr, instr};
}

void MainWindow::withRequest(void (Document::*act)(const engine::RunRequest&)) {
  showProblem({});
  try {
    (document_.*act)(runPanel_->request());
  } catch (const std::exception& error) {
    showProblem(error.what());
  }
}

QAction* MainWindow::makeBreakpointAction(const char* name, const QString& idleText, const QList<QKeySequence>& keys,
                                          const std::function<std::optional<Breakpoint>()>& target) {
  QAction* action = makeAction(name, idleText, keys, [this, target] {
    document_.change([&](Settings& settings) {
      if (target() && std::erase(settings.breakpoints, *target()) == 0) settings.breakpoints.push_back(*target());
    });
  });
  action->setCheckable(true);
  updaters_ += [=, this] {
    const std::optional<Breakpoint> breakpoint = document_.snapshot() ? target() : std::nullopt;
    action->setEnabled(breakpoint.has_value());
    action->setText(breakpoint ? menuText(qt(breakpointText(*breakpoint))) : idleText);
    action->setChecked(breakpoint && std::ranges::count(document_.settings().breakpoints, *breakpoint));
  };
  return action;
}

void MainWindow::makeBreakpointActions(QMenu* menu) {
  using Kind = Breakpoint::Kind;
  using Target = std::optional<Breakpoint>;
  QAction* onPass = makeBreakpointAction("break-pass", "Break on this pass", {}, [this] {
    const std::string& pass = document_.snapshot()->stage().pass;
    return pass.empty() ? Target() : Breakpoint{Kind::Pass, pass};
  });
  QAction* onEntity = makeBreakpointAction("break-entity", "Break on the selection", {Qt::Key_F9}, [this] {
    const Location& where = document_.selection();
    const Module* module = document_.snapshot()->moduleWith(where);
    if (!module) return Target();
    // The name of an entity can change from stage to stage.
    const std::vector<Breakpoint>& known = document_.settings().breakpoints;
    const auto found = std::ranges::find(known, where, &Breakpoint::entity);
    return Target(found != known.end() ? *found : Breakpoint{Kind::Entity, describe(*module, where.entity), where});
  });
  QAction* onKind = makeBreakpointAction("break-kind", "Break on this kind of operator", {}, [this] {
    const auto [module, instr] = selectedInstr();
    return instr ? Breakpoint{Kind::Operator, instrName(*module, instr)} : Target();
  });
  const QList<QAction*> others{
      makeBreakpointAction("break-fault", "Break on a fault", {}, [] { return Breakpoint{Kind::Fault}; }),
      makeBreakpointAction("break-mismatch", "Break on a value mismatch", {},
                           [] { return Breakpoint{Kind::Mismatch}; }),
      makeAction("add-breakpoint", "&Add breakpoint…", {Qt::SHIFT | Qt::Key_F9}, [this] { askForBreakpoint(); }),
      makeAction("clear-breakpoints", "Clear &breakpoints", {},
                 [this] { document_.change([](Settings& settings) { settings.breakpoints.clear(); }); })};
  needModel_ += others;
  menu->addActions(QList{onPass, onEntity, onKind} + others);
  timeline_->addContextActions({onPass});
  graph_->addContextActions({onEntity, onKind});
}

void MainWindow::askForBreakpoint() {
  const engine::SharedSnapshot snapshot = document_.snapshot();
  bool isGiven = false;
  const QString text =
      QInputDialog::getItem(this, "Add a breakpoint", "pass:NAME, operator:NAME, entity:#3, fault or mismatch",
                            breakpointSuggestions(*snapshot), 0, true, &isGiven);
  if (!isGiven || text.trimmed().isEmpty()) return;
  document_.change([&](Settings& settings) {
    const Breakpoint breakpoint = engine::parseBreakpoint(*snapshot->timeline, text.trimmed().toStdString());
    if (!std::ranges::count(settings.breakpoints, breakpoint)) settings.breakpoints.push_back(breakpoint);
  });
}

void MainWindow::makeStepActions(QMenu* menu) {
  QAction* passOff = makeAction("pass-off", "Switch off this &pass", {}, [this] {
    document_.change([&](Settings& settings) { settings.skippedPasses.insert(document_.snapshot()->stage().pass); });
  });
  QAction* rewriteOff = makeAction("rewrite-off", "Switch off this &rewrite", {}, [this] {
    const passes::RewriteKey key = engine::keyOf(*document_.snapshot()->rewrite());
    document_.change([&](Settings& settings) { settings.options.disabledRewrites.insert(key); });
  });
  QAction* allOn = makeAction("all-on", "Switch everything &on", {}, [this] { document_.change(switchAllOn); });
  QAction* pin = makeAction("pin", "Pi&n as the base of diffs", {Qt::Key_P}, [this] {
    const engine::Moment step = document_.step();
    document_.change(
        [&](Settings& settings) { settings.base = settings.base == step ? std::optional<engine::Moment>() : step; });
  });
  pin->setCheckable(true);
  needModel_ += pin;
  updaters_ += [=, this] {
    const engine::SharedSnapshot& snapshot = document_.snapshot();
    const Settings& settings = document_.settings();
    passOff->setEnabled(snapshot && snapshot->step.stage > 0);
    rewriteOff->setEnabled(snapshot && snapshot->rewrite());
    allOn->setEnabled(!settings.skippedPasses.empty() || !settings.options.disabledRewrites.empty());
    pin->setChecked(settings.base == document_.step());
  };
  menu->addActions({passOff, rewriteOff, allOn, pin});
  timeline_->addContextActions({passOff, rewriteOff, allOn, pin});
}

void MainWindow::makeDebugMenu() {
  QMenu* menu = menuBar()->addMenu("&Debug");
  QAction* resume = makeAction("continue", "&Continue", {Qt::Key_F8}, [this] { withRequest(&Document::resume); });
  QAction* check =
      makeAction("check", "Check &values", {Qt::CTRL | Qt::Key_K}, [this] { withRequest(&Document::checkValues); });
  QAction* edit = makeAction("edit-pipeline", "&Edit pipeline…", {Qt::CTRL | Qt::Key_E}, [this] { editPipeline({}); });
  edit->setIconText("Edit…");
  updaters_ += [=, this] {
    for (QAction* action : {resume, check})
      action->setEnabled(document_.timeline() && document_.timeline()->stages.size() > 1);
  };
  timeline_->addTools({resume, check, edit});
  menu->addActions({resume, check});
  menu->addSeparator();
  makeBreakpointActions(menu);
  menu->addSeparator();
  makeStepActions(menu);
  menu->addSeparator();
  menu->addAction(edit);
  menu->addAction("&Load pass plug-in…", this, [this] { choosePlugin(); });
}

void MainWindow::editPipeline(const QString& offered) {
  auto* editor = new PipelineEditor(this, document_.pipeline(), offered);
  editor->setAttribute(Qt::WA_DeleteOnClose);
  connect(editor, &QDialog::accepted, this, [this, editor] { choosePipeline(editor->pipeline()); });
  editor->open();
}

void MainWindow::choosePlugin() {
  const QString file =
      QFileDialog::getOpenFileName(this, "Load a pass plug-in, whose code will run as a part of this program", {},
                                   "Plug-ins (*.so *.dylib);;All files (*)");
  if (file.isEmpty()) return;
  try {
    const std::vector<std::string> ids = passes::loadPlugin(toPath(file));
    Q_EMIT document_.noted("Loaded the passes " + qt(join(ids, ", ")));
    if (!ids.empty()) editPipeline(qt(ids[0]));
  } catch (const std::exception& error) {
    showProblem(error.what());
  }
}

void MainWindow::fillExamplesMenu(QMenu* menu) {
  std::vector<passes::PassInfo> left = passes::allPasses();
  std::ranges::sort(left, {}, &passes::PassInfo::id);
  const std::initializer_list<std::pair<const char*, std::string_view>> groups{{"Graph optimisations", "optimize"},
                                                                               {"Storage", "storage"},
                                                                               {"Lowering", "lower,onert"},
                                                                               {"enco", "enco"},
                                                                               {"Other passes", ""}};
  for (const auto& [title, pipeline] : groups) {
    QMenu* group = menu->addMenu(title);
    group->setToolTipsVisible(true);
    const std::vector<std::string> members = passes::expandPipeline(pipeline);
    const auto belongs = [&](const passes::PassInfo& pass) {
      return members.empty() || std::ranges::count(members, pass.id) > 0;
    };
    for (const passes::PassInfo& pass : left) {
      const QString file = exampleFile(pass.id);
      if (!belongs(pass) || !QFile::exists(file)) continue;
      group->addAction(qt(pass.id), this, [this, file] { document_.openExample(file); })->setToolTip(qt(pass.summary));
    }
    std::erase_if(left, belongs);
  }
}

void MainWindow::showSettings() {
  std::vector<TimelinePanel::Setting> shown;
  if (const engine::SharedSnapshot& snapshot = document_.snapshot()) {
    for (const auto& entry : listSettings(document_.settings(), *snapshot))
      shown.push_back({qt(entry.first), [this, undo = entry.second] { document_.change(undo); }});
  }
  timeline_->setSettings(shown);
  runPanel_->setBackend(document_.settings().options.backend);
  updateActions();
}

}  // namespace passlens::app
