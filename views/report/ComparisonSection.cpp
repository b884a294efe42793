#include "views/report/ComparisonSection.h"

#include "views/report/Figures.h"
#include "views/text/Wording.h"

namespace passlens::views::html {
namespace {

constexpr std::size_t kMostSuspects = 5;
constexpr std::size_t kMostRows = 300;

std::string key(std::string_view side, std::string_view meaning) {
  return fmt::format(R"html(<span class="key" style="background:var(--{})"></span>{})html", side, meaning);
}

void writeSuspect(Writer& out, const compare::CompareReport& report, const compare::TensorComparison& tensor,
                  const Scene* graph) {
  const compare::TensorSite& site = tensor.sites[report.request.shown];
  const int card = graph ? graph->cardFor(locationOf(report, tensor).entity) : -1;
  std::string title = text(operatorText(site));
  if (card >= 0)
    title = fmt::format("<a href=\"#{}\">{}</a>", anchorOf({graph->module, graph->cards[card].entity}), title);
  out.markup("<div class=\"suspect\"><div><h3>{} <span class=\"faint\">{} {}</span></h3>\n", title,
             text(tensorName(report, tensor, report.request.shown)), text(compactSpec(site.spec)));
  out.paragraph(fmt::format("Own error {}, up to {}. Inherited {}. Total {}.", sqnrText(tensor.own.sqnr()),
                            maxErrorText(tensor.own, tensor.step), sqnrText(tensor.inherited.sqnr()),
                            sqnrText(tensor.total.sqnr())));
  out.markup("<ul>");
  for (const compare::Cause& cause : tensor.causes) out.markup("<li class=\"warning\">{}</li>", text(cause.text));
  out.markup("</ul></div>");
  drawHistogram(out, plotOf(tensor.histogram));
  out.markup("</div>\n");
}

}  // namespace

std::string verdictOf(const compare::CompareReport& report) {
  const compare::Comparison& result = report.result;
  const std::string sides = fmt::format("{} and {}", report.request.titles[0], report.request.titles[1]);
  if (result.verdict.isSame()) return fmt::format("{} are the same over {}.", sides, result.verdict.coverage.text());
  if (!result.verdict.isDifferent()) return fmt::format("{} are not judged: {}.", sides, result.verdict.reason);
  if (result.ranking.empty()) return fmt::format("{} differ: {}.", sides, result.verdict.reason);
  const compare::TensorComparison& worst = result.tensors[result.ranking.front()];
  return fmt::format("{} differ. The largest own error is that of {} ({}){}.", sides,
                     operatorText(worst.sites[report.request.shown]), sqnrText(worst.own.sqnr()),
                     worst.causes.empty() ? "" : ": " + worst.causes.front().text);
}

void writeComparison(Writer& out, const compare::CompareReport& report, const Scene* graph) {
  const compare::Comparison& result = report.result;
  out.paragraph(fmt::format("A is {}, and B is {}. {} is the reference. {}.", report.request.titles[0],
                            report.request.titles[1], result.reference == 0 ? 'A' : 'B', scopeText(report)));
  for (const std::string& notice : result.notices) out.paragraph("Note: " + notice + ".", "faint");

  Table outputs{.columns = {{"Output", 0, true}, {"Name"}, {"Difference"}}, .whenEmpty = "No output is paired."};
  for (const engine::OutputError& output : result.outputs) {
    outputs.rows.push_back(
        {.cells = {{std::to_string(output.position)}, {shortened(outputName(report, output))}, {outputText(output)}}});
  }
  out.table(outputs, kMostRows);

  if (result.ranking.empty()) {
    out.paragraph("No operator has an error of its own.");
  } else {
    out.markup("<h3>Error along the model</h3>\n<p class=\"faint\">Lower is worse.{}{}</p>\n", key("a", "total SQNR"),
               key("b", "own SQNR, of the operator alone on the same operands"));
    drawErrorProfile(out, result);
  }
  const std::vector<std::size_t> order = rankedTensors(result);
  std::size_t written = 0;
  for (const std::size_t index : order) {
    const compare::TensorComparison& tensor = result.tensors[index];
    if (tensor.causes.empty() && !(written < kMostSuspects && tensor.hasOwnError)) continue;
    if (written == 0)
      out.markup("<h3>Operators to look at</h3>\n<p class=\"faint\">Histograms of{}{}</p>\n", key("a", "A"),
                 key("b", "B"));
    writeSuspect(out, report, tensor, graph);
    if (++written == 2 * kMostSuspects) break;
  }
  out.markup("<details><summary>All paired tensors, worst first</summary>\n");
  out.table(rankingTable(report), kMostRows);
  out.markup("</details>\n");
}

}  // namespace passlens::views::html
