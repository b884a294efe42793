// Tables, charts and pages that are tied to the document, for panels to be made of.
#pragma once

#include "app/window/workbench/Workbench.h"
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
  const auto shown = std::make_shared<ModuleId>();
  const auto show = [&document, panel, make, shown] {
    const Model model = document.snapshot() ? document.snapshot()->model : Model();
    const ModuleId module = *shown = document.selection().module;
    panel->setSource([=] { return make(model, module); });
  };
  document.follow(panel, show, &Document::snapshotChanged);
  QObject::connect(&document, &Document::selectionChanged, panel, [&document, show, shown] {
    if (document.selection().module != *shown) show();
  });
  return panel;
}

}  // namespace passlens::app
