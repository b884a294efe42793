// Tables, charts and pages that are tied to the document, for panels to be made of.
#pragma once

#include "app/window/workbench/Workbench.h"
#include "views/Threads.h"
#include "views/panels/ChartPanel.h"
#include "views/panels/Inspector.h"
#include "views/panels/TablePanel.h"

namespace passlens::app {

/// Its rows select entities, and it marks the selected one.
views::TablePanel* linkedTable(Document& document, const QString& name);
/// Likewise. It can be exported as a picture.
views::ChartPanel* linkedChart(Workbench& bench, const QString& name);
/// Makes its links select entities and go to steps.
void followLinks(const views::PageView& page, Document& document);
/// Gives the widget a context menu that saves it as SVG, PNG or PDF.
void offerPictureExport(Workbench& bench, QWidget* widget);

/// Keeps a table or a chart showing `make(model, module)`, for the step on view and the module of the selection.
template <class Panel, class Make>
Panel* showingModule(const Document& document, Panel* panel, Make make) {
  const auto shown = std::make_shared<std::pair<Model, ModuleId>>();
  const auto show = [&document, panel, make, shown] {
    const Model model = document.snapshot() ? document.snapshot()->model : Model();
    const ModuleId module = document.selection().module;
    // The model as opened comes again when the passes have run.
    if (module == shown->second && model.isCopyOf(shown->first)) return;
    views::discard(std::make_shared<const Model>(std::exchange(shown->first, model)));
    shown->second = module;
    panel->setSource([=] { return make(model, module); });
  };
  document.follow(panel, show, &Document::snapshotChanged, &Document::selectionChanged);
  return panel;
}

}  // namespace passlens::app
