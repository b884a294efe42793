// The timeline, and below it the breakpoints, overrides and so on that the user has set.
#include "app/window/panels/PanelRegistry.h"
#include "core/support/Text.h"
#include "views/Theme.h"
#include "views/panels/TimelinePanel.h"
#include "views/text/Wording.h"

namespace passlens::app {
namespace {

std::string rewriteText(const passes::RewriteKey& key) {
  if (key.origins[0] < 0) return "a rewrite of " + key.pass;
  return key.pass + (key.anchorKind == EntityKind::Instr ? " at " : " at tensor ") + views::originsText(key.origins);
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
    return "Operator " + views::originsText({place.second}) + subgraph;
  });
  for (const std::string& pass : settings.skippedPasses)
    list.emplace_back("Off: " + pass, [pass](Settings& now) { now.skippedPasses.erase(pass); });
  for (const passes::RewriteKey& key : settings.options.disabledRewrites)
    list.emplace_back("Off: " + rewriteText(key), [key](Settings& now) { now.options.disabledRewrites.erase(key); });
  for (const engine::Breakpoint& each : settings.breakpoints)
    list.emplace_back(breakpointText(each), [each](Settings& now) { std::erase(now.breakpoints, each); });
  if (settings.base && snapshot.base)
    list.emplace_back("Base: " + snapshot.baseTitle(), [](Settings& now) { now.base.reset(); });
  return list;
}

std::vector<views::TimelinePanel::Setting> removableSettings(Document& document) {
  std::vector<views::TimelinePanel::Setting> shown;
  if (!document.snapshot()) return shown;
  for (const auto& entry : listSettings(document.settings(), *document.snapshot()))
    shown.push_back({views::qt(entry.first), [&document, undo = entry.second] { document.change(undo); }});
  return shown;
}

}  // namespace

QWidget* makePassesPanel(Workbench& bench) {
  Document& document = bench.document();
  const Actions& actions = bench.actions();
  auto* panel = new views::TimelinePanel(
      actions.allNamed({"previous-pass", "previous-rewrite", "next-rewrite", "next-pass", "last-stage"}),
      actions.named("hide-idle"));
  panel->addTools(actions.allNamed({"continue", "check", "edit-pipeline"}));
  panel->addContextActions(actions.allNamed({"break-pass", "pass-off", "rewrite-off", "all-on", "pin"}));
  const auto show = [panel, &document] {
    panel->show(document.snapshot());
    panel->setPipeline(document.pipeline());
  };
  document.follow(panel, show, &Document::snapshotChanged);
  document.follow(
      panel, [panel, &document] { panel->setSettings(removableSettings(document)); }, &Document::snapshotChanged,
      &Document::settingsChanged);
  QObject::connect(panel, &views::TimelinePanel::stepChosen, &document, &Document::goTo);
  QObject::connect(panel, &views::TimelinePanel::pipelineChosen, &document, &Document::setPipeline);
  return panel;
}

}  // namespace passlens::app
