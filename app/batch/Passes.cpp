#include "app/batch/Common.h"
#include "core/diff/StageDiff.h"
#include "core/ir/Naming.h"
#include "core/ir/Statistics.h"
#include "core/support/Error.h"
#include "core/support/Text.h"
#include "passes/Registry.h"
#include "passes/debugger/ValueCheck.h"
#include "passes/saving/SaveStage.h"

namespace passlens::app {
namespace {

void listPasses(Report& report) {
  for (const passes::PassInfo& pass : passes::allPasses()) {
    report.text += fmt::format("{:22} {:16} {}\n", pass.id, nameOf(pass.exactness), pass.summary);
    report.json["passes"].push_back(
        {{"name", pass.id}, {"exactness", nameOf(pass.exactness)}, {"summary", pass.summary}});
  }
  for (const passes::PipelineInfo& pipeline : passes::allPipelines()) {
    const std::vector<std::string> ids = passes::expandPipeline(pipeline.name);
    report.text += fmt::format("\npipeline {}: {}\n", pipeline.name, pipeline.summary);
    if (!ids.empty()) report.text += "  " + join(ids, ", ") + "\n";
    report.json["pipelines"].push_back({{"name", pipeline.name}, {"summary", pipeline.summary}, {"passes", ids}});
  }
}

/// Each rewrite with its reason and its diff, then the near matches.
std::string rewritesText(const Model& start, const passes::Stage& stage) {
  std::string text;
  Model before = start;
  for (std::size_t i = 0; i < stage.journal.rewrites.size(); ++i) {
    Model after = before;
    stage.journal.rewrites[i].redo(after);
    text +=
        fmt::format("# {} {}: {}\n{}\n", stage.pass, i + 1, stage.journal.rewrites[i].reason, diffText(before, after));
    before = std::move(after);
  }
  for (const Decline& decline : stage.journal.declines) {
    text += fmt::format("# {} declined {}: {}\n", stage.pass,
                        describe(stage.model[decline.where.module], decline.where.entity), decline.reason);
  }
  return stage.journal.declines.empty() ? text : text + "\n";
}

void reportStages(const passes::Timeline& timeline, bool printDiff, Report& report) {
  std::string table = fmt::format("{:22} {:>8} {:>8} {:>9} {:>9} {:>9} {:>9}\n", "pass", "rewrites", "declined",
                                  "operators", "MACs", "weights", "ms");
  report.json["passes"] = Json::array();
  ModelStatistics statistics;
  for (std::size_t index = 0; index < timeline.stages.size(); ++index) {
    const passes::Stage& stage = timeline.stages[index];
    const Journal& journal = stage.journal;
    if (index == 0 || !journal.rewrites.empty()) statistics = statisticsOf(stage.model);
    table += fmt::format("{:22} {:8} {:8} {:9} {:>9} {:>9} {:9.2f}\n", index ? stage.pass : "(as opened)",
                         journal.rewrites.size(), journal.declines.size(), statistics.instrs,
                         countText(statistics.macs), sizeText(statistics.weightBytes), 1e3 * stage.seconds);
    if (index == 0) continue;

    Json json{{"name", stage.pass},        {"rewrites", journal.rewrites.size()},
              {"ms", 1e3 * stage.seconds}, {"operators", statistics.instrs},
              {"macs", statistics.macs},   {"weight_bytes", statistics.weightBytes},
              {"declined", Json::array()}};
    for (const auto& [where, reason] : journal.declines) {
      json["declined"].push_back(
          {{"subgraph", where.module.value}, {"entity", label(where.entity)}, {"reason", reason}});
    }
    if (printDiff) {
      const std::string diff = rewritesText(timeline.stages[index - 1].model, stage);
      report.text += diff;
      json["diff"] = diff;
    }
    report.json["passes"].push_back(std::move(json));
  }
  report.text += table;
}

void verifyValues(const Arguments& arguments, const passes::Timeline& timeline, const passes::PipelineOptions& options,
                  Report& report) {
  if (timeline.result().modules().empty()) return;
  // The stages before shape-specialisation may have other static shapes than --shape gives.
  const Module& entry = timeline.result()[options.entry];
  std::vector<Tensor> inputs = passes::randomInputs(entry, arguments.seed);
  for (const auto& [position, shape] : options.inputShapes)
    inputs[position] = passes::randomInput(entry, entry.inputs()[position], shape, arguments.seed);
  const auto mismatch = passes::checkValues(timeline, inputs, {.backend = options.backend, .entry = options.entry},
                                            {arguments.relativeTolerance, arguments.absoluteTolerance});
  report.json["mismatch"] =
      mismatch ? Json{{"pass", timeline.stages[mismatch->stage].pass}, {"message", mismatch->message}} : Json();
  report.checkFailed = mismatch.has_value();
  if (mismatch) {
    notice(mismatch->message);
  } else {
    report.text += "verified: every stage is sound, and no pass moved the outputs\n";
  }
}

}  // namespace

void passesCommand(const Arguments& arguments, Report& report) {
  if (arguments.list) return listPasses(report);
  const Model model = openModel(arguments);
  const passes::PipelineOptions options = pipelineOptionsOf(arguments, model);
  // Lowering would fix dynamic dimensions and expand the weights of the saved model.
  const bool savesModel = !arguments.output.empty() && !arguments.output.ends_with(".coco");
  const passes::Timeline timeline =
      passes::runPipeline(model, arguments.pipeline.value_or(savesModel ? "optimize" : "default"), options,
                          arguments.verify ? passes::Verification::EveryPass : passes::Verification::FirstAndLast);
  reportDiagnostics(timeline.stages.front().diagnostics, report);
  reportStages(timeline, arguments.printDiff, report);
  const Model& result = timeline.result();
  if (arguments.verify) verifyValues(arguments, timeline, options, report);
  if (arguments.output.empty() || report.checkFailed) return;
  for (const std::string& text : passes::saveStage(result, arguments.output)) notice(text);
}

}  // namespace passlens::app
