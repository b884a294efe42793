#include "views/report/HtmlReport.h"

#include "core/ir/Casting.h"
#include "core/ir/Naming.h"
#include "core/ir/Statistics.h"
#include "core/support/Error.h"
#include "core/support/Text.h"
#include "engine/outside/OutsideStep.h"
#include "views/Theme.h"
#include "views/compare/ErrorColours.h"
#include "views/panels/DifferenceTable.h"
#include "views/report/ComparisonSection.h"
#include "views/report/Figures.h"
#include "views/report/StyleSheet.h"

namespace passlens::views {
namespace {

using html::text;

// These keep the file small enough to attach and quick to open, whatever the model.
constexpr std::size_t kMostRows = 100;
constexpr std::size_t kMostModules = 8;
constexpr std::size_t kMostUnfolded = 600;
constexpr std::size_t kMostCards = 6000;
constexpr std::size_t kMostDiffLines = 200;
constexpr std::size_t kMostReasons = 8;

std::span<const Module> firstModules(const Model& model) {
  return model.modules().first(std::min(model.modules().size(), kMostModules));
}

std::string moduleTitle(const Module& module) {
  return fmt::format("Subgraph {} {}", module.id().value, module.name());
}

/// Each distinct text with how often it occurs, the commonest first.
Table tally(std::string_view title, const std::map<std::string, std::size_t>& counts) {
  Table table{.columns = {{"Count", 0, true}, {std::string(title)}}};
  for (const auto& [name, count] : counts)
    table.rows.push_back({.cells = {{std::to_string(count), static_cast<double>(count)}, {name}}});
  std::ranges::stable_sort(table.rows, std::greater(), [](const Table::Row& row) { return row.cells[0].number; });
  return table;
}

Table interfaceTable(const Module& module) {
  Table table{.columns = {{"Role"}, {"Type and shape"}, {"Quantisation"}, {"Name"}},
              .whenEmpty = "It has no inputs or outputs."};
  const auto add = [&](const char* role, const auto& claims) {
    for (std::size_t position = 0; const auto claim : claims) {
      const View& view = module[claim];
      table.rows.push_back(
          {.cells = {
               {fmt::format("{} {}", role, position++)}, {compactSpec(view)}, {quantizationText(view)}, {view.name}}});
    }
  };
  add("input", module.inputs());
  add("output", module.outputs());
  return table;
}

class ReportWriter {
public:
  ReportWriter(const ReportContents& contents, const std::stop_token& stop)
      : contents_(contents),
        stop_(stop),
        stages_(contents.timeline->stages),
        opened_(stages_.front().model),
        comparison_(contents.comparison.get()) {}

  std::string write() && {
    for (const Module& module : firstModules(opened_)) scenes_.push_back(sceneOf(module));
    const std::array<std::pair<const char*, void (ReportWriter::*)()>, 5> sections{
        {{"Summary", &ReportWriter::writeSummary},
         {"Comparison", &ReportWriter::writeComparison},
         {"Graph", &ReportWriter::writeGraphs},
         {"Passes", &ReportWriter::writePasses},
         {"Lowering", &ReportWriter::writeLowering}}};

    writeHead();
    out_.markup("<nav>");
    for (const auto& [title, write] : sections) out_.markup("<a href=\"#{}\">{}</a>", lowerCase(title), title);
    out_.markup("</nav></header>\n");
    for (const auto& [title, write] : sections) {
      throwIfStopped(stop_);
      out_.markup("<section id=\"{}\"><h2>{}</h2>\n", lowerCase(title), title);
      (this->*write)();
      out_.markup("</section>\n");
    }
    out_.markup("</body></html>\n");
    return std::move(out_).finish();
  }

private:
  Scene sceneOf(const Module& module) const {
    const ScopeFolds folding{module.program().size() > kMostUnfolded ? ScopeFolds::By::Repeats
                                                                     : ScopeFolds::By::Nothing};
    return buildScene(opened_, module.id(), GraphView::Op, {}, folding, stop_);
  }

  void writeHead() {
    const ModelInfo& info = opened_.info();
    out_.markup(R"html(<!DOCTYPE html>
<html lang="en"><head><meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{0} · PassLens report</title>
<style>{1}</style></head><body>
<header><h1>{0}</h1>
)html",
                text(contents_.name), html::styleSheet());
    out_.paragraph(fmt::format("PassLens report · {} · {}{}{}", nameOf(info.format), sizeText(info.fileBytes),
                               info.description.empty() ? "" : " · ", info.description),
                   "faint");
  }

  void writeSummary() {
    const ModelStatistics statistics = statisticsOf(opened_);
    std::vector<std::pair<std::string, std::string>> figures{{std::to_string(statistics.instrs), "operators"},
                                                             {countText(statistics.macs), "MACs"},
                                                             {sizeText(statistics.weightBytes), "of weights"}};
    if (stages_.size() > 1) {
      const ModelStatistics last = statisticsOf(stages_.back().model);
      figures.emplace_back(std::to_string(last.instrs), "after the passes");
      if (last.arenaBytes) figures.emplace_back(sizeText(last.arenaBytes), "of PassLens's own arena");
    }
    out_.figures(figures);
    if (const engine::Stage& last = stages_.back(); !last.failure.empty())
      out_.paragraph(
          fmt::format("The pipeline stopped{}{}: {}", last.pass.empty() ? "" : " at ", last.pass, last.failure),
          "error");
    if (comparison_) out_.paragraph(html::verdictOf(*comparison_));
    if (!stages_.front().diagnostics.empty()) {
      out_.heading("Faults of the file");
      out_.table(diagnosticTable(stages_.front().diagnostics), kMostRows);
    }
    for (const Module& module : firstModules(opened_)) writeModule(module);
    if (opened_.modules().size() > kMostModules)
      out_.paragraph(fmt::format("and {} more subgraphs", opened_.modules().size() - kMostModules), "faint");
  }

  void writeModule(const Module& module) {
    constexpr std::size_t kHeaviest = 10;
    out_.heading(opened_.modules().size() > 1 ? moduleTitle(module) : "Inputs and outputs");
    out_.table(interfaceTable(module), kMostRows);
    out_.heading("Operators");
    out_.paragraph(join(tally("", withCompositesNamed(operatorCounts(module), module)).rows, ", ",
                        [](const Table::Row& row) { return row.cells[0].text + " " + row.cells[1].text; }));
    Table operators = operatorTable(opened_, module.id());
    const auto macs = std::ranges::find(operators.columns, "MACs", &Table::Column::title) - operators.columns.begin();
    const auto macsOf = [&](const Table::Row& row) { return row.cells[macs].number; };
    std::erase_if(operators.rows, [&](const Table::Row& row) { return macsOf(row) == 0; });
    if (operators.rows.empty()) return;
    std::ranges::stable_sort(operators.rows, std::greater(), macsOf);
    operators.rows.resize(std::min(operators.rows.size(), kHeaviest));
    for (Table::Row& row : operators.rows) row.cells.back().text = shortened(row.cells.back().text);
    out_.markup("<details><summary>Those with the most MACs</summary>\n");
    out_.table(operators, kHeaviest);
    out_.markup("</details>\n");
  }

  void writeComparison() {
    if (!comparison_) return out_.paragraph(contents_.whyNoComparison, "faint");
    const std::size_t entry = comparison_->request.a.run.entry.value;
    html::writeComparison(out_, *comparison_,
                          entry < scenes_.size() && isDrawn(scenes_[entry]) ? &scenes_[entry] : nullptr);
  }

  static bool isDrawn(const Scene& scene) { return !scene.cards.empty() && scene.cards.size() <= kMostCards; }

  void writeGraphs() {
    if (scenes_.empty()) out_.paragraph("The model has no subgraph.", "faint");
    for (const Scene& scene : scenes_) {
      if (scenes_.size() > 1) out_.heading(moduleTitle(opened_[scene.module]));
      if (!isDrawn(scene)) {
        out_.paragraph(
            scene.cards.empty() ? "It is empty." : "It is too large for this page; `passlens --batch graph` draws it.",
            "faint");
        continue;
      }
      if (std::ranges::count(scene.cards, Card::Style::Stack, &Card::style))
        out_.paragraph("Blocks that repeat are folded into one card each.", "faint");
      html::drawGraph(out_, scene, heatOf(scene));
    }
  }

  /// Also writes its legend.
  Heat heatOf(const Scene& scene) {
    if (!comparison_ || comparison_->request.a.run.entry != scene.module || !comparison_->result.verdict.isDifferent())
      return {};
    const Heat heat = measureCards(scene, errorColours(*comparison_, ErrorShare::Own));
    const auto colourAt = [](double share) { return html::colour(heatColour(share).rgb()); };
    out_.markup(
        R"html(<p class="faint">Own SQNR: {}<span class="scale" style="background:linear-gradient(90deg,{})">)html"
        "</span>{}</p>\n",
        text(heat.lowest), join(std::array{0.0, 0.25, 0.5, 0.75, 1.0}, ",", colourAt), text(heat.highest));
    return heat;
  }

  void writePasses() {
    std::vector<std::string> idle;
    out_.paragraph(stages_.size() > 1
                       ? fmt::format("The pipeline {} ran {} passes.", contents_.pipeline, stages_.size() - 1)
                       : "No pass was run.");
    for (std::size_t index = 1; index < stages_.size(); ++index) {
      throwIfStopped(stop_);
      if (isIdle(stages_[index])) {
        idle.push_back(stages_[index].pass);
      } else {
        writePass(index);
      }
    }
    if (idle.empty()) return;
    out_.markup("<p class=\"faint\">These changed nothing: {}.</p>\n", join(idle, ", ", text));
  }

  void writePass(std::size_t index) {
    const engine::Stage& stage = stages_[index];
    const std::size_t rewrites = stage.journal.rewrites.size();
    out_.markup("<details{}><summary>{} <span class=\"faint\">{} rewrite{}, {} declined, {:.1f} ms</span></summary>\n",
                stage.failure.empty() ? "" : " open", text(stage.pass), rewrites, rewrites == 1 ? "" : "s",
                stage.journal.declines.size(), 1e3 * stage.seconds);
    if (!stage.failure.empty()) out_.paragraph(stage.failure, "error");
    std::map<std::string, std::size_t> reasons;
    for (const Rewrite& rewrite : stage.journal.rewrites) ++reasons[rewrite.reason];
    for (const Decline& decline : stage.journal.declines) ++reasons["declined: " + decline.reason];
    if (!reasons.empty()) out_.table(tally("Reason", reasons), kMostReasons);
    const engine::Snapshot snapshot = engine::takeSnapshot(contents_.timeline, {index});
    out_.table(engine::isOutsideStep(stage.pass) ? differenceTable(snapshot) : changeTable(snapshot), kMostDiffLines);
    out_.markup("</details>\n");
  }

  void writeLowering() {
    const Model& lowered = stages_.back().model;
    std::map<std::string, std::size_t> placement;
    std::map<std::string, std::size_t> fallbacks;
    std::size_t phases = 0;
    for (const Module& module : lowered.modules()) {
      phases +=
          std::ranges::count_if(module.blocks(), [&](BlockId block) { return module[block].backend.has_value(); });
      for (const InstrId id : module.program()) {
        const Instr& instr = module[id];
        if (instr.backend) ++placement[std::string(nameOf(*instr.backend))];
        if (instr.fallbackReason.empty()) continue;
        const std::string outcome = instr.backend ? "runs on " + std::string(nameOf(*instr.backend)) : "cannot run";
        ++fallbacks[fmt::format("{} {}: {}", instrName(module, id), outcome, instr.fallbackReason)];
      }
    }
    if (placement.empty() && fallbacks.empty()) return out_.paragraph("The last stage is not lowered.", "faint");

    std::vector<std::pair<std::string, std::string>> figures{
        {std::to_string(phases), phases == 1 ? "phase" : "phases"}};
    for (const auto& [backend, count] : placement) figures.emplace_back(std::to_string(count), "on " + backend);
    figures.emplace_back(sizeText(statisticsOf(lowered).peakBytes), "live at the peak");
    out_.figures(figures);
    if (!fallbacks.empty()) {
      out_.heading("Fallbacks");
      out_.table(tally("Reason", fallbacks), kMostRows);
    }
    for (const Module& module : firstModules(lowered)) writePlan(lowered, module);
  }

  void writePlan(const Model& lowered, const Module& module) {
    constexpr std::size_t kMostInstrs = 500;
    const std::string of = lowered.modules().size() > 1 ? fmt::format(" of subgraph {}", module.id().value) : "";
    const Chart chart = memoryChart(lowered, module.id());
    for (const auto& [backend, lane] : chart.lanes) {
      out_.heading(fmt::format("The {} arena{}: {}", nameOf(backend), of, lane.note));
      out_.paragraph("Each box is a tensor: its offset upwards, and its lifetime from left to right.", "faint");
      html::drawLane(out_, chart, lane);
    }
    out_.markup("<details><summary>The instructions{} as they run</summary>\n", of);
    Table instrs = operatorTable(lowered, module.id());
    for (Table::Row& row : instrs.rows) row.cells.back().text = shortened(row.cells.back().text);
    out_.table(instrs, kMostInstrs);
    out_.markup("</details>\n");
  }

  const ReportContents& contents_;
  const std::stop_token& stop_;
  const std::vector<engine::Stage>& stages_;
  const Model& opened_;
  const compare::CompareReport* comparison_;
  std::vector<Scene> scenes_;
  html::Writer out_;
};

}  // namespace

std::string htmlReport(const ReportContents& contents, const std::stop_token& stop) {
  return ReportWriter(contents, stop).write();
}

}  // namespace passlens::views
