// A table of the tensors of the module on view.
#include "app/window/panels/LinkedViews.h"
#include "app/window/panels/PanelRegistry.h"

namespace passlens::app {

QWidget* makeTensorsPanel(Workbench& bench) {
  Document& document = bench.document();
  return showingModule(document, linkedTable(document, "tensors"), views::tensorTable);
}

}  // namespace passlens::app
