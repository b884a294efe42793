// A table of the bags of the module on view.
#include "app/window/panels/LinkedViews.h"
#include "app/window/panels/PanelRegistry.h"

namespace passlens::app {

QWidget* makeBagsPanel(Workbench& bench) {
  Document& document = bench.document();
  return showingModule(document, linkedTable(document, "bags"), views::bagTable);
}

}  // namespace passlens::app
