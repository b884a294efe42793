#include "app/window/panels/PanelRegistry.h"

namespace passlens::app {

std::span<const PanelInfo> allPanels() {
  static constexpr PanelInfo kPanels[] = {
#define PANEL(factory, id, title, area, shortcut) {id, title, PanelArea::area, shortcut, factory},
#include "app/window/panels/Panels.def"
#undef PANEL
  };
  return kPanels;
}

QStringList panelIds() {
  QStringList ids;
  for (const PanelInfo& panel : allPanels()) ids += panel.id;
  return ids;
}

const char* usualPanelFor(const engine::Snapshot& snapshot) {
  if (hasErrors(snapshot.diagnostics())) return "diagnostics";
  return snapshot.hasDiff() ? "changes" : "operators";
}

}  // namespace passlens::app
