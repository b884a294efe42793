#include <QFileDialog>
#include <QInputDialog>

#include "app/window/menus/Menus.h"
#include "core/ir/Naming.h"
#include "core/ir/Statistics.h"
#include "core/support/Text.h"
#include "passes/pipelines/AddedPasses.h"
#include "views/QtPaths.h"
#include "views/graph/GraphPane.h"
#include "views/panels/PipelineEditor.h"

namespace passlens::app {
namespace {

using engine::Breakpoint;

QStringList breakpointSuggestions(const engine::Snapshot& snapshot) {
  QStringList texts;
  for (const engine::Stage& stage : snapshot.timeline->stages) {
    if (!stage.pass.empty()) texts += "pass:" + views::qt(stage.pass);
  }
  for (const Module& module : snapshot.model.modules()) {
    for (const auto& entry : operatorCounts(module)) texts += "operator:" + views::qt(entry.first);
  }
  texts.removeDuplicates();
  return texts + QStringList{"fault", "mismatch"};
}

/// It sets or clears the breakpoint that `target` gives, which is asked only while a model is open.
QAction* makeBreakpointAction(Workbench& bench, const char* name, const QString& idleText,
                              const QList<QKeySequence>& keys,
                              const std::function<std::optional<Breakpoint>()>& target) {
  Document& document = bench.document();
  QAction* action = bench.actions().add(name, idleText, keys, [&, target] {
    document.change([&](Settings& settings) {
      if (target() && std::erase(settings.breakpoints, *target()) == 0) settings.breakpoints.push_back(*target());
    });
  });
  action->setCheckable(true);
  bench.actions().onUpdate([=, &document] {
    const std::optional<Breakpoint> breakpoint = document.snapshot() ? target() : std::nullopt;
    action->setEnabled(breakpoint.has_value());
    action->setText(breakpoint ? menuText(views::qt(breakpointText(*breakpoint))) : idleText);
    action->setChecked(breakpoint && std::ranges::count(document.settings().breakpoints, *breakpoint));
  });
  return action;
}

void askForBreakpoint(Workbench& bench) {
  Document& document = bench.document();
  const engine::SharedSnapshot snapshot = document.snapshot();
  bool isGiven = false;
  const QString text = QInputDialog::getItem(&bench.window(), "Add a breakpoint",
                                             "pass:NAME, operator:NAME, entity:#3, fault or mismatch",
                                             breakpointSuggestions(*snapshot), 0, true, &isGiven);
  if (!isGiven || text.trimmed().isEmpty()) return;
  document.change([&](Settings& settings) {
    const Breakpoint breakpoint = engine::parseBreakpoint(*snapshot->timeline, text.trimmed().toStdString());
    if (!std::ranges::count(settings.breakpoints, breakpoint)) settings.breakpoints.push_back(breakpoint);
  });
}

void makeBreakpointActions(Workbench& bench, QMenu* menu) {
  Document& document = bench.document();
  using Kind = Breakpoint::Kind;
  using Target = std::optional<Breakpoint>;
  QAction* onPass = makeBreakpointAction(bench, "break-pass", "Break on this pass", {}, [&] {
    const std::string& pass = document.snapshot()->stage().pass;
    return pass.empty() ? Target() : Breakpoint{Kind::Pass, pass};
  });
  QAction* onEntity = makeBreakpointAction(bench, "break-entity", "Break on the selection", {Qt::Key_F9}, [&] {
    const Location& where = document.selection();
    const Module* module = document.snapshot()->moduleWith(where);
    if (!module) return Target();
    // The name of an entity can change from stage to stage.
    const std::vector<Breakpoint>& known = document.settings().breakpoints;
    const auto found = std::ranges::find(known, where, &Breakpoint::entity);
    return Target(found != known.end() ? *found : Breakpoint{Kind::Entity, describe(*module, where.entity), where});
  });
  QAction* onKind = makeBreakpointAction(bench, "break-kind", "Break on this kind of operator", {}, [&] {
    const auto [module, instr] = document.selectedInstr();
    return instr ? Breakpoint{Kind::Operator, instrName(*module, instr)} : Target();
  });
  const QList<QAction*> others{
      makeBreakpointAction(bench, "break-fault", "Break on a fault", {}, [] { return Breakpoint{Kind::Fault}; }),
      makeBreakpointAction(bench, "break-mismatch", "Break on a value mismatch", {},
                           [] { return Breakpoint{Kind::Mismatch}; }),
      bench.actions().addForModel("add-breakpoint", "&Add breakpoint…", {Qt::SHIFT | Qt::Key_F9},
                                  [&] { askForBreakpoint(bench); }),
      bench.actions().addForModel("clear-breakpoints", "Clear &breakpoints", {},
                                  [&] { document.change([](Settings& settings) { settings.breakpoints.clear(); }); })};
  menu->addActions(QList{onPass, onEntity, onKind} + others);
  bench.graph().addContextActions({onEntity, onKind});
}

void makeStepActions(Workbench& bench, QMenu* menu) {
  Document& document = bench.document();
  QAction* passOff = bench.actions().add("pass-off", "Switch off this &pass", {}, [&] {
    document.change([&](Settings& settings) { settings.skippedPasses.insert(document.snapshot()->stage().pass); });
  });
  QAction* rewriteOff = bench.actions().add("rewrite-off", "Switch off this &rewrite", {}, [&] {
    const passes::RewriteKey key = engine::keyOf(*document.snapshot()->rewrite());
    document.change([&](Settings& settings) { settings.options.disabledRewrites.insert(key); });
  });
  QAction* allOn = bench.actions().add("all-on", "Switch everything &on", {}, [&] { document.change(switchAllOn); });
  QAction* pin = bench.actions().addForModel("pin", "Pi&n as the base of diffs", {Qt::Key_P}, [&] {
    const engine::Moment step = document.step();
    document.change(
        [&](Settings& settings) { settings.base = settings.base == step ? std::optional<engine::Moment>() : step; });
  });
  pin->setCheckable(true);
  bench.actions().onUpdate([=, &document] {
    const engine::SharedSnapshot& snapshot = document.snapshot();
    const Settings& settings = document.settings();
    const bool isInPipeline = snapshot && snapshot->step.stage > snapshot->timeline->edits;
    passOff->setEnabled(isInPipeline);
    rewriteOff->setEnabled(isInPipeline && snapshot->rewrite());
    allOn->setEnabled(!settings.skippedPasses.empty() || !settings.options.disabledRewrites.empty());
    pin->setChecked(settings.base == document.step());
  });
  menu->addActions({passOff, rewriteOff, allOn, pin});
}

/// `offered` is the pass that the editor's Add would take at first.
void editPipeline(Workbench& bench, const QString& offered) {
  auto* editor = new views::PipelineEditor(&bench.window(), bench.document().pipeline(), offered);
  editor->setAttribute(Qt::WA_DeleteOnClose);
  QObject::connect(editor, &QDialog::accepted, &bench,
                   [&bench, editor] { bench.document().setPipeline(editor->pipeline()); });
  editor->open();
}

void choosePlugin(Workbench& bench) {
  const QString file = QFileDialog::getOpenFileName(
      &bench.window(), "Load a pass plug-in, whose code will run as a part of this program", {},
      "Plug-ins (*.so *.dylib);;All files (*)");
  if (file.isEmpty()) return;
  bench.attempt([&] {
    const std::vector<std::string> ids = passes::loadPlugin(views::toPath(file));
    Q_EMIT bench.document().noted("Loaded the passes " + views::qt(join(ids, ", ")));
    if (!ids.empty()) editPipeline(bench, views::qt(ids[0]));
  });
}

}  // namespace

void fillDebugMenu(QMenu* menu, Workbench& bench) {
  Document& document = bench.document();
  Actions& actions = bench.actions();
  const auto hasPasses = [&document] { return document.timeline() && document.timeline()->stages.size() > 1; };
  const auto resume = [&] { bench.attempt([&] { document.resume(document.runRequest()); }); };
  const auto check = [&] { bench.attempt([&] { document.checkValues(document.runRequest()); }); };
  menu->addAction(actions.add("continue", "&Continue", {Qt::Key_F8}, resume, hasPasses));
  menu->addAction(actions.add("check", "Check &values", {Qt::CTRL | Qt::Key_K}, check, hasPasses));
  menu->addSeparator();
  makeBreakpointActions(bench, menu);
  menu->addSeparator();
  makeStepActions(bench, menu);
  menu->addSeparator();
  QAction* edit =
      actions.add("edit-pipeline", "&Edit pipeline…", {Qt::CTRL | Qt::Key_E}, [&bench] { editPipeline(bench, {}); });
  edit->setIconText("Edit…");
  menu->addAction(edit);
  menu->addAction("&Load pass plug-in…", &bench, [&bench] { choosePlugin(bench); });
}

}  // namespace passlens::app
