// What the step on view added, changed and removed.
#include "app/window/panels/LinkedViews.h"
#include "app/window/panels/PanelRegistry.h"

namespace passlens::app {

QWidget* makeChangesPanel(Workbench& bench) {
  Document& document = bench.document();
  views::TablePanel* table = linkedTable(document, "changes");
  const auto show = [table, &document] {
    table->setSource(
        [snapshot = document.snapshot()] { return snapshot ? views::changeTable(*snapshot) : views::Table(); });
  };
  document.follow(table, show, &Document::snapshotChanged);
  return table;
}

}  // namespace passlens::app
