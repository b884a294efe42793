#include "app/commands/CompareOutput.h"

#include "core/support/Error.h"
#include "views/text/Wording.h"

namespace passlens::app {
namespace {

template <class T>
Json orNull(const std::optional<T>& value) {
  return value ? Json(*value) : Json();
}

Json errorJson(const compare::ErrorMeasure& error, std::optional<double> step) {
  return {{"max_error", compare::finiteError(error.maxError())},
          {"max_steps", step ? Json(compare::finiteError(error.maxError() / *step)) : Json()},
          {"sqnr_db", compare::finiteSqnr(error.sqnr())},
          {"cosine", error.cosine()},
          {"exact", error.maxError() == 0},
          {"not_finite", error.notFinite()}};
}

Json siteJson(const compare::TensorSite& site) {
  Json json{{"operator", orNull(site.index)}, {"operator_name", site.index ? Json(site.operatorName) : Json()}};
  json.update(tensorJson(site.name, site.spec));
  json["entity"] = site.object ? Json(label(site.object)) : Json();
  return json;
}

Json tensorEntry(const compare::TensorComparison& tensor) {
  Json json = siteJson(tensor.sites[0]);
  json["b"] = siteJson(tensor.sites[1]);
  json.update(errorJson(tensor.total, tensor.step));
  json["own"] = errorJson(tensor.own, tensor.step);
  json["inherited"] = errorJson(tensor.inherited, tensor.step);
  if (tensor.isConfirmed) json["confirmed"] = *tensor.isConfirmed;
  Json& causes = json["causes"] = Json::array();
  for (const compare::Cause& cause : tensor.causes)
    causes.push_back({{"kind", nameOf(cause.kind)}, {"text", cause.text}});
  return json;
}

Json histogramJson(const compare::PairedHistogram& histogram) {
  return {{"low", histogram.edge(0)},
          {"high", histogram.edge(compare::PairedHistogram::kBins)},
          {"a", histogram.counts(0)},
          {"b", histogram.counts(1)}};
}

/// The ranks to print. The first NaN may be no operator's own fault, and is always worth knowing.
std::vector<std::size_t> ranksToList(const compare::Comparison& result, std::span<const std::size_t> order,
                                     std::size_t top) {
  std::vector<std::size_t> ranks;
  for (std::size_t rank = 0; rank < order.size(); ++rank) {
    if (rank < std::min(top, result.ranking.size()) ||
        std::ranges::count(result.tensors[order[rank]].causes, compare::CauseKind::FirstNaN, &compare::Cause::kind)) {
      ranks.push_back(rank);
    }
  }
  return ranks;
}

std::string rankingText(const compare::CompareReport& report, std::size_t top) {
  const compare::Comparison& result = report.result;
  const std::vector<std::size_t> order = views::rankedTensors(result);
  const std::vector<std::size_t> ranks = ranksToList(result, order, top);
  if (ranks.empty()) return {};

  // The causes get lines of their own, in place of their column, and the names come last. A column without entries
  // is left out.
  const views::Table table = views::rankingTable(report);
  std::vector<std::size_t> widths(table.columns.size());
  const std::size_t names =
      std::ranges::find(table.columns, "Tensor", &views::Table::Column::title) - table.columns.begin();
  for (std::size_t column = 0; column < widths.size(); ++column) {
    if (table.columns[column].title == "Causes" || column == names) continue;
    for (const std::size_t rank : ranks)
      widths[column] = std::max(widths[column], table.rows[rank].cells[column].text.size());
    if (widths[column] > 0) widths[column] = std::max(widths[column], table.columns[column].title.size());
  }
  const auto line = [&](const auto& textOf) {
    std::string text;
    for (std::size_t column = 0; column < widths.size(); ++column) {
      if (widths[column] == 0) continue;
      text += table.columns[column].numeric ? fmt::format("{:>{}}  ", textOf(column), widths[column])
                                            : fmt::format("{:{}}  ", textOf(column), widths[column]);
    }
    return text + views::shortened(textOf(names)) + "\n";
  };

  std::string text = line([&](std::size_t column) { return table.columns[column].title; });
  for (const std::size_t rank : ranks) {
    text += line([&](std::size_t column) { return table.rows[rank].cells[column].text; });
    for (const compare::Cause& cause : result.tensors[order[rank]].causes)
      text += fmt::format("{:13}{}\n", "", cause.text);
  }
  const std::span<const std::size_t> rest = std::span(result.ranking).subspan(std::min(top, result.ranking.size()));
  if (rest.empty()) return text;
  const auto withCause =
      std::ranges::count_if(rest, [&](std::size_t row) { return !result.tensors[row].causes.empty(); });
  return text + fmt::format("and {} more{}, which --top 0 lists\n", rest.size(),
                            withCause ? fmt::format(" ({} with a cause)", withCause) : "");
}

constexpr std::size_t kMostListedOutputs = 16;

/// A language model has an output for each of its caches, so only the worst are listed, in their own order.
std::string outputsText(const compare::CompareReport& report, std::size_t most) {
  std::vector<const engine::OutputError*> listed;
  listed.reserve(report.result.outputs.size());
  for (const engine::OutputError& output : report.result.outputs) listed.push_back(&output);
  std::ranges::stable_sort(listed, {}, &engine::OutputError::lowestSqnr);
  listed.resize(std::min(listed.size(), most));
  std::ranges::sort(listed);
  std::string text;
  for (const engine::OutputError* output : listed)
    text += fmt::format("output {} {}: {}\n", output->position, views::outputName(report, *output),
                        views::outputText(*output));
  if (const std::size_t rest = report.result.outputs.size() - listed.size(); rest > 0)
    text += fmt::format("and {} with less error, which --top 0 lists\n", counted(rest, "output"));
  return text;
}

}  // namespace

void writeComparisonJson(const compare::CompareReport& report, Json& json) {
  constexpr std::size_t kMostHistograms = 100;
  const compare::Comparison& result = report.result;
  json.update({{"a", report.request.titles[0]},
               {"b", report.request.titles[1]},
               {"reference", result.reference == 0 ? "a" : "b"},
               {"subgraph", result.entries[0].value},
               {"inputs", result.runs},
               {"activations", result.activations[0]},
               {"paired", result.tensors.size()},
               {"worst", result.worst() ? tensorEntry(*result.worst()) : Json()},
               {"outputs", Json::array()}});
  for (const engine::OutputError& output : result.outputs) {
    Json entry{{"position", output.position},
               {"name", output.name},
               {"subgraph", output.entry.value},
               {"signature", engine::signatureOf(report.request.a.model, output.entry)}};
    entry.update(errorJson(output.error, output.step));
    entry.update({{"lowest_sqnr_db", compare::finiteSqnr(output.lowestSqnr())},
                  {"same_top_class", orNull(output.sameTopClass)},
                  {"worst_input", output.worstInput}});
    json["outputs"].push_back(std::move(entry));
  }

  Json tensors = Json::array();
  for (const compare::TensorComparison& tensor : result.tensors) {
    tensors.push_back(tensorEntry(tensor));
    tensors.back()["rank"] = nullptr;
  }
  for (std::size_t rank = 0; rank < result.ranking.size(); ++rank) {
    Json& entry = tensors[result.ranking[rank]];
    entry["rank"] = rank + 1;
    if (rank < kMostHistograms) entry["histogram"] = histogramJson(result.tensors[result.ranking[rank]].histogram);
  }
  if (result.departure) {
    json["departure"] = tensorEntry(result.tensors[result.departure->tensor]);
    json["departure"]["step"] = result.departure->step + 1;
  }
  json["unpaired"] = result.unpaired;
  json["notices"] = result.notices;
  json["tensors"] = std::move(tensors);
}

std::string comparisonText(const compare::CompareReport& report, std::size_t top) {
  const compare::Comparison& result = report.result;
  std::string text;
  for (std::size_t side = 0; side < 2; ++side) {
    text += fmt::format("{}  {}{}\n", side == 0 ? 'A' : 'B', report.request.titles[side],
                        side == result.reference ? " (the reference)" : "");
  }
  text += views::scopeText(report) + "\n\n";
  text += outputsText(report, top == SIZE_MAX ? top : kMostListedOutputs);

  const bool agree = std::ranges::none_of(result.tensors, &compare::TensorComparison::differs) && !result.outputsDiffer;
  const std::string ranking = rankingText(report, agree && top != SIZE_MAX ? 0 : top);
  return text + result.verdict.text() + "\n" + (ranking.empty() ? "" : "\n" + ranking);
}

}  // namespace passlens::app
