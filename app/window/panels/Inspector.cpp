// All about the selected entity.
#include "app/window/panels/LinkedViews.h"
#include "app/window/panels/PanelRegistry.h"

namespace passlens::app {

QWidget* makeInspectorPanel(Workbench& bench) {
  Document& document = bench.document();
  auto* panel = new views::Inspector;
  document.follow(
      panel, [panel, &document] { panel->show(document.snapshot(), document.selection()); }, &Document::snapshotChanged,
      &Document::selectionChanged);
  followLinks(panel->page(), document);
  return panel;
}

}  // namespace passlens::app
