// The values of the selected tensor.
#include "app/window/panels/LinkedViews.h"
#include "app/window/panels/PanelRegistry.h"
#include "views/panels/ValuesPanel.h"

namespace passlens::app {

QWidget* makeValuesPanel(Workbench& bench) {
  Document& document = bench.document();
  auto* panel = new views::ValuesPanel;
  document.follow(
      panel, [panel, &document] { panel->show(document.snapshot(), document.selection(), document.lastRun()); },
      &Document::snapshotChanged, &Document::selectionChanged, &Document::runChanged);
  QObject::connect(panel, &views::ValuesPanel::problemFound, &document, &Document::failed);
  bench.jobs().addCancellable([panel] { return panel->isReading(); }, [panel] { panel->stopReading(); });
  offerPictureExport(bench, panel);
  return panel;
}

}  // namespace passlens::app
