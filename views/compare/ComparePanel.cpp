#include "views/compare/ComparePanel.h"

#include <QBoxLayout>
#include <QSplitter>
#include <cmath>

#include <fmt/core.h>

#include "views/compare/HistogramView.h"
#include "views/panels/Inspector.h"
#include "views/panels/Page.h"
#include "views/panels/TablePanel.h"

namespace passlens::views {
namespace {

/// The one that ranks highest among those that the entity is or helps to compute. Null if there is none.
const compare::TensorComparison* tensorAt(const compare::CompareReport& report, const Location& where) {
  for (const std::size_t index : rankedTensors(report.result)) {
    const compare::TensorComparison& tensor = report.result.tensors[index];
    const compare::TensorSite& site = tensor.sites[report.request.shown];
    if (where.entity && locationOf(report, tensor).module == where.module &&
        (where.entity == site.object || std::ranges::count(site.instrs, where.entity.as<Instr>()))) {
      return &tensor;
    }
  }
  return nullptr;
}

/// The page is too narrow for two columns.
void writeLine(Page& page, std::string_view key, std::string_view value) {
  page.paragraph(page.faint(key) + escaped(value));
}

void writeTensor(Page& page, const compare::CompareReport& report, const compare::TensorComparison& tensor) {
  page.section(operatorText(tensor.sites[report.request.shown]));
  for (const compare::Cause& cause : tensor.causes)
    page.paragraph(Page::coloured(cause.text, page.theme().ink(page.theme().changed)));
  for (const auto& [name, error] :
       {std::pair("Own ", &tensor.own), {"Inherited ", &tensor.inherited}, {"Total ", &tensor.total}})
    writeLine(page, name,
              sqnrText(error->sqnr()) + (error->maxError() > 0 ? ", up to " + maxErrorText(*error, tensor.step) : ""));
  for (std::size_t side = 0; side < 2; ++side) {
    const compare::TensorSite& site = tensor.sites[side];
    writeLine(page, side == 0 ? "In A " : "In B ",
              fmt::format("{} {}{}", tensorName(report, tensor, side), compactSpec(site.spec),
                          site.index ? ", from " + operatorText(site) : ""));
  }
}

QString detailsPage(const compare::CompareReport& report, const compare::TensorComparison* tensor) {
  constexpr std::size_t kMostOutputs = 20;
  const compare::Comparison& result = report.result;
  Page page(currentTheme());
  if (tensor) writeTensor(page, report, *tensor);
  page.section("Verdict");
  page.paragraph(escaped(result.verdict.text()));
  page.section("Outputs");
  for (const engine::OutputError& output :
       std::span(result.outputs).first(std::min(result.outputs.size(), kMostOutputs)))
    writeLine(page, shortened(outputName(report, output)) + " ", outputText(output));
  if (result.outputs.size() > kMostOutputs)
    page.paragraph(page.faint(fmt::format("and {} more", result.outputs.size() - kMostOutputs)));
  page.section("Notes");
  for (const std::string& notice : result.notices) page.paragraph(page.faint(notice));
  return std::move(page).html();
}

QString statusOf(const compare::CompareReport& report) {
  double lowest = INFINITY;
  for (const engine::OutputError& output : report.result.outputs) lowest = std::min(lowest, output.lowestSqnr());
  const engine::Verdict& verdict = report.result.verdict;
  const bool hasFigure = !report.result.outputs.empty() && verdict.kind != engine::Verdict::Kind::NotJudged;
  return qt(fmt::format("Verdict: {}  ·  {}A: {}  ·  B: {}  ·  {}", nameOf(verdict.kind),
                        hasFigure ? "Outputs: " + sqnrText(lowest) + "  ·  " : "", report.request.titles[0],
                        report.request.titles[1], scopeText(report)));
}

}  // namespace

ComparePanel::ComparePanel(QAction* again, QAction* chooseFolder, QAction* dropFolder)
    : status_(new ElidedLabel),
      ranking_(new TablePanel("compare-ranking")),
      details_(new PageView("compare-details")),
      histogram_(new HistogramView) {
  setObjectName("compare");
  status_->setObjectName("compare-status");
  auto* parts = new QSplitter;
  for (QWidget* part : std::initializer_list<QWidget*>{ranking_, details_, histogram_}) parts->addWidget(part);
  parts->setSizes({6000, 2600, 1600});
  stack(this, {row({status_, toolButton(chooseFolder), toolButton(dropFolder), toolButton(again)}, "bar"), parts})
      ->setStretch(1, 1);
  connect(ranking_, &TablePanel::selected, this, &ComparePanel::selected);
}

void ComparePanel::setReport(std::shared_ptr<const compare::CompareReport> report) {
  report_ = std::move(report);
  ranking_->setSource([report = report_] {
    return report ? rankingTable(*report) : Table{.whenEmpty = "The Tools menu starts a comparison."};
  });
  setStatus(report_ ? statusOf(*report_) : QString());
  invalidate();
}

void ComparePanel::setStatus(const QString& text) {
  status_->setText(text);
  status_->setToolTip(plainTip(text));
}

void ComparePanel::setSelection(const Location& selection) {
  selection_ = selection;
  ranking_->setSelection(selection);
  invalidate();
}

void ComparePanel::refresh() {
  const compare::TensorComparison* tensor = report_ ? tensorAt(*report_, selection_) : nullptr;
  details_->setHtml(report_ ? detailsPage(*report_, tensor) : QString());
  histogram_->setPlot(tensor ? plotOf(tensor->histogram) : HistogramPlot());
}

}  // namespace passlens::views
