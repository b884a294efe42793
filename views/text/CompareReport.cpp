#include "views/text/CompareReport.h"

#include <cmath>
#include <set>

#include "core/ir/ShortNames.h"
#include "core/support/Error.h"
#include "core/support/Text.h"

namespace passlens::views {
namespace {

using Cell = Table::Cell;

Cell sqnrCell(const compare::ErrorMeasure& error) { return {sqnrText(error.sqnr()), error.sqnr()}; }

std::string stepsText(double steps) {
  return steps < 1e6 ? fmt::format("{:.{}f}", steps, steps < 100 ? 1 : 0) : fmt::format("{:.3g}", steps);
}

Cell stepsCell(std::optional<double> steps) { return steps ? Cell{stepsText(*steps), *steps} : Cell{"", -1}; }

}  // namespace

std::string placeText(const engine::RunOptions& run) {
  std::vector<BackendId> asked = engine::backendsAskedFor(run);
  std::erase(asked, run.backend);
  const std::set others(asked.begin(), asked.end());
  return fmt::format("on {}{}{}", nameOf(run.backend),
                     join(others, "", [](BackendId other) { return fmt::format(" and {}", nameOf(other)); }),
                     engine::asksForFloat16(run) ? " in float16" : "");
}

std::string sqnrText(double sqnr) { return sqnr == INFINITY ? "exact" : fmt::format("{:.1f} dB", sqnr); }

std::string maxErrorText(const compare::ErrorMeasure& error, std::optional<double> step) {
  const double most = error.maxError();
  return fmt::format("{:.3g}", most) +
         (step && most > 0 && std::isfinite(most) ? fmt::format(" ({} steps)", stepsText(most / *step)) : "");
}

std::string operatorText(const compare::TensorSite& site) {
  return site.index ? fmt::format("#{} {}", *site.index, site.operatorName) : "input";
}

std::string scopeText(const compare::CompareReport& report) {
  const compare::Comparison& result = report.result;
  const auto [inA, inB] = result.activations;
  const std::string key = engine::signatureOf(report.request.a.model, result.entries[0]);
  engine::Coverage counts = result.verdict.coverage;
  counts.notes.clear();  // The verdict gives them.
  return fmt::format("{}; {} of {} activations{} are paired{}", counts.text(), result.tensors.size(), inA,
                     result.verdict.coverage.signaturesInAll > 1 ? " of " + quote(key) : "",
                     inA == inB || !report.request.b ? "" : fmt::format(" (B has {})", inB));
}

std::string outputText(const engine::OutputError& output) {
  if (output.error.maxError() == 0) return output.hasValues ? "identical" : "all NaN or infinite on both sides";
  if (output.error.incomparable()) return "differs in size, or in contents that are no numbers";
  std::string text = fmt::format("SQNR {}, cosine {:.4f}, maximum error {}", sqnrText(output.error.sqnr()),
                                 output.error.cosine(), maxErrorText(output.error, output.step));
  if (output.lowestSqnr() < output.error.sqnr() - 1)
    text += fmt::format("; only {}{}", sqnrText(output.lowestSqnr()), output.groups.weakestText());
  if (output.sameTopClass && output.runs == 1)
    text += *output.sameTopClass ? "; same top class" : "; another top class";
  if (output.runs == 1) return text;
  if (output.sameTopClass) text += fmt::format("; same top class on {} of {}", *output.sameTopClass, output.runs);
  return output.worstInput.empty() ? text : text + "; worst on " + printable(output.worstInput);
}

std::string outputName(const compare::CompareReport& report, const engine::OutputError& output) {
  if (report.result.verdict.coverage.signatures.size() < 2) return output.name;
  return fmt::format("{} of {}", output.name, quote(engine::signatureOf(report.request.a.model, output.entry)));
}

std::vector<std::size_t> rankedTensors(const compare::Comparison& result) {
  std::vector<std::size_t> order = result.ranking;
  std::vector<bool> ranked(result.tensors.size());
  for (const std::size_t row : order) ranked[row] = true;
  for (std::size_t row = 0; row < ranked.size(); ++row) {
    if (!ranked[row]) order.push_back(row);
  }
  return order;
}

Location locationOf(const compare::CompareReport& report, const compare::TensorComparison& tensor) {
  const compare::CompareRequest& request = report.request;
  const compare::TensorSite& site = tensor.sites[request.shown];
  return {(request.shown ? *request.b : request.a).run.entry,
          site.instr ? EntityRef(site.instr) : EntityRef(site.object)};
}

std::string tensorName(const compare::CompareReport& report, const compare::TensorComparison& tensor,
                       std::size_t side) {
  const compare::TensorSite& site = tensor.sites[side];
  const auto* from = side == 0 ? &report.request.a : report.request.b ? &*report.request.b : nullptr;
  const bool isInModel = from && from->model.contains({from->run.entry, site.object});
  return isInModel ? shortName(from->model[from->run.entry], site.object) : shortName(site.name);
}

Table rankingTable(const compare::CompareReport& report) {
  Table table{.columns = {{"Rank", 50, true},
                          {"Index", 58, true},
                          {"Operator", 136},
                          {"Tensor", 250},
                          {"Own SQNR", 86, true},
                          {"Own steps", 80, true},
                          {"Total SQNR", 88, true},
                          {"Causes", 120},
                          {"Cosine", 66, true},
                          {"Max error", 80, true},
                          {"Steps", 56, true}},
              .whenEmpty = "No tensors are paired."};
  for (const std::size_t index : rankedTensors(report.result)) {
    const compare::TensorComparison& tensor = report.result.tensors[index];
    const compare::TensorSite& site = tensor.sites[report.request.shown];
    const std::size_t rank = table.rows.size() + 1;
    const bool isRanked = rank <= report.result.ranking.size();
    Table::Row row{
        locationOf(report, tensor),
        {{isRanked ? std::to_string(rank) : "", static_cast<double>(rank)},
         {site.index ? fmt::format("#{}", *site.index) : "", static_cast<double>(site.index.value_or(-1))},
         {site.index ? site.operatorName : "input"},
         {tensorName(report, tensor, report.request.shown)},
         sqnrCell(tensor.own),
         stepsCell(tensor.inSteps(tensor.own)),
         sqnrCell(tensor.total),
         {join(tensor.causes, ", ", [](const compare::Cause& cause) { return std::string(nameOf(cause.kind)); })},
         {fmt::format("{:.4f}", tensor.total.cosine()), tensor.total.cosine()},
         {fmt::format("{:.3g}", tensor.total.maxError()), tensor.total.maxError()},
         stepsCell(tensor.inSteps(tensor.total))},
        tensor.causes.empty() ? Table::Tone::Plain : Table::Tone::Warning,
        {site.instrs.begin(), site.instrs.end()}};
    row.related.emplace_back(site.object);
    table.rows.push_back(std::move(row));
  }
  return table;
}

}  // namespace passlens::views
