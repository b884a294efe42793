// Where the plan puts each bag: in the arenas, and in GlobalData.
#include <QBoxLayout>
#include <QSplitter>

#include "app/window/panels/LinkedViews.h"
#include "app/window/panels/PanelRegistry.h"
#include "app/window/workbench/LoweringOffer.h"
#include "views/Widgets.h"

namespace passlens::app {

QWidget* makeMemoryPanel(Workbench& bench) {
  Document& document = bench.document();
  auto* panel = new QSplitter;
  panel->setHandleWidth(1);
  panel->addWidget(showingModule(document, linkedChart(bench, "memory-map"), views::memoryChart));
  panel->addWidget(showingModule(document, linkedTable(document, "global-data"),
                                 [](const Model& model, ModuleId) { return views::globalDataTable(model); }));
  panel->setSizes({660, 490});
  auto* whole = new QWidget;
  views::stack(whole, {new LoweringOffer(document, "memory-planning", "This stage has no memory plan yet."), panel})
      ->setStretch(1, 1);
  return whole;
}

}  // namespace passlens::app
