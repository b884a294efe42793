#include "app/window/panels/LinkedViews.h"

#include "app/window/workbench/FileDialogs.h"
#include "views/QtPaths.h"
#include "views/graph/GraphExport.h"

namespace passlens::app {
namespace {

template <class View>
void shareSelection(View* view, Document& document) {
  QObject::connect(view, &View::selected, &document, &Document::select);
  document.follow(
      view, [view, &document] { view->setSelection(document.selection()); }, &Document::snapshotChanged,
      &Document::selectionChanged);
}

}  // namespace

views::TablePanel* linkedTable(Document& document, const QString& name) {
  auto* table = new views::TablePanel(name);
  shareSelection(table, document);
  QObject::connect(table, &views::TablePanel::problemFound, &document, &Document::failed);
  return table;
}

views::ChartPanel* linkedChart(Workbench& bench, const QString& name) {
  auto* chart = new views::ChartPanel(name);
  shareSelection(chart, bench.document());
  offerPictureExport(bench, chart);
  return chart;
}

void followLinks(const views::PageView& page, Document& document) {
  QObject::connect(&page, &views::PageView::selected, &document, &Document::select);
  QObject::connect(&page, &views::PageView::stepChosen, &document, &Document::goTo);
}

void offerPictureExport(Workbench& bench, QWidget* widget) {
  widget->setContextMenuPolicy(Qt::ActionsContextMenu);
  widget->addAction("Export as a picture…", &bench, [&bench, widget] {
    const QString file = askWhereToWrite(&bench.window(), "Export the picture",
                                         stemOf(bench.document().file()) + '-' + widget->objectName(),
                                         {"SVG (*.svg)", "PNG (*.png)", "PDF (*.pdf)"});
    if (file.isEmpty()) return;
    bench.attempt([&] {
      views::exportWidget(*widget, views::toPath(file));
      Q_EMIT bench.document().noted("Exported " + file);
    });
  });
}

}  // namespace passlens::app
