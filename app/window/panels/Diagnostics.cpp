// The verifier's errors and warnings.
#include "app/window/panels/LinkedViews.h"
#include "app/window/panels/PanelRegistry.h"

namespace passlens::app {

QWidget* makeDiagnosticsPanel(Workbench& bench) {
  Document& document = bench.document();
  views::TablePanel* table = linkedTable(document, "diagnostics");
  const auto show = [table, &document] {
    const std::vector<Diagnostic> list =
        document.snapshot() ? document.snapshot()->diagnostics() : std::vector<Diagnostic>();
    table->setSource([list] { return views::diagnosticTable(list); });
    table->setWindowTitle(list.empty() ? "Diagnostics" : QString("Diagnostics (%1)").arg(list.size()));
  };
  document.follow(table, show, &Document::snapshotChanged);
  return table;
}

}  // namespace passlens::app
