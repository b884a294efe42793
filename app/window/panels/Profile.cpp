// How long each operator took in the last run.
#include "app/window/panels/LinkedViews.h"
#include "app/window/panels/PanelRegistry.h"

namespace passlens::app {

QWidget* makeProfilePanel(Workbench& bench) {
  Document& document = bench.document();
  views::TablePanel* table = linkedTable(document, "profile");
  views::ChartPanel* chart = linkedChart(bench, "profile-chart");
  QLabel* runs = views::plainLabel({}, "faint");
  QWidget* chartRow = views::row({chart, runs, views::toolButton(bench.actions().named("trace"))});
  auto* panel = new QWidget;
  views::stack(panel, {chartRow, table});
  const auto show = [table, chart, runs, chartRow, &document] {
    const std::shared_ptr<const views::RunReport>& run = document.lastRun();
    table->setSource([run] { return run ? views::profileTable(run->result) : views::profileTable({}); });
    chart->setSource([run] { return run ? views::profileChart(run->result) : views::Chart(); });
    runs->setText(run && run->profileRuns > 1 ? QString("Median of\n%1 runs").arg(run->profileRuns) : "One run");
    chartRow->setVisible(run != nullptr);
  };
  document.follow(panel, show, &Document::runChanged, &Document::profileSteadied);
  return panel;
}

}  // namespace passlens::app
