// A table of the operators of the module on view.
#include "app/window/panels/LinkedViews.h"
#include "app/window/panels/PanelRegistry.h"

namespace passlens::app {

QWidget* makeOperatorsPanel(Workbench& bench) {
  Document& document = bench.document();
  return showingModule(document, linkedTable(document, "operators"), views::operatorTable);
}

}  // namespace passlens::app
