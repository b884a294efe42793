// The kernel that each back end would use for the selected operator.
#include "app/window/panels/PanelRegistry.h"
#include "views/panels/BackendsPanel.h"

namespace passlens::app {

QWidget* makeBackendsPanel(Workbench& bench) {
  Document& document = bench.document();
  auto* panel = new views::BackendsPanel;
  const auto show = [panel, &document] {
    panel->show(document.snapshot(), document.selection(), document.settings().options.lowering.device);
  };
  document.follow(panel, show, &Document::snapshotChanged, &Document::selectionChanged, &Document::settingsChanged);
  return panel;
}

}  // namespace passlens::app
