#include <algorithm>

#include "app/commands/CommandLine.h"
#include "app/commands/Inputs.h"
#include "app/commands/OptionKinds.h"
#include "app/commands/Stages.h"
#include "app/commands/Targets.h"
#include "core/diff/StageDiff.h"
#include "core/ir/Naming.h"
#include "core/ir/Statistics.h"
#include "core/support/Error.h"
#include "core/support/Text.h"
#include "engine/bisect/ValueCheck.h"
#include "engine/edit/SavableStage.h"
#include "engine/target/Fitting.h"
#include "engine/target/TargetText.h"
#include "passes/Samples.h"
#include "passes/pipelines/Registry.h"
#include "passes/saving/SaveStage.h"
#include "views/text/CompareReport.h"
#include "views/text/FittingText.h"

namespace passlens::app {
namespace {

void listPasses(Report& report) {
  for (const passes::PassInfo& pass : passes::allPasses()) {
    report.text += fmt::format("{:30} {:16} {}\n", pass.id, nameOf(pass.exactness), pass.summary);
    report.json["passes"].push_back(
        {{"name", pass.id}, {"exactness", nameOf(pass.exactness)}, {"summary", pass.summary}});
    for (const auto& [name, type, usual, summary] : pass.parameters) {
      report.text += fmt::format("  {:45} {}\n", fmt::format("{}={}", name, usual.empty() ? "\"\"" : usual), summary);
      report.json["passes"].back()["arguments"].push_back(
          {{"name", name}, {"type", nameOf(type)}, {"default", usual}, {"summary", summary}});
    }
  }
  for (const passes::PipelineInfo& pipeline : passes::allPipelines()) {
    const std::vector<std::string> ids = passes::expandPipeline(pipeline.name);
    report.text += fmt::format("\npipeline {}: {}\n", pipeline.name, pipeline.summary);
    if (!ids.empty()) report.text += "  " + join(ids, ", ") + "\n";
    report.json["pipelines"].push_back({{"name", pipeline.name}, {"summary", pipeline.summary}, {"passes", ids}});
  }
}

/// Each rewrite with its reason and its diff, then the near matches.
std::string rewritesText(const Model& start, const engine::Stage& stage) {
  std::string text;
  const std::vector<std::string> diffs = diffTexts(start, stage.journal.rewrites);
  for (std::size_t i = 0; i < diffs.size(); ++i)
    text += fmt::format("# {}@{}: {}\n{}\n", stage.pass, i + 1, stage.journal.rewrites[i].reason, diffs[i]);
  for (const Decline& decline : stage.journal.declines) {
    text += fmt::format("# {} declined {}: {}\n", stage.pass,
                        describe(stage.model[decline.where.module], decline.where.entity), decline.reason);
  }
  return stage.journal.declines.empty() ? text : text + "\n";
}

void reportStages(const engine::Timeline& timeline, bool printDiff, Report& report) {
  std::string table = fmt::format("{:30} {:>8} {:>8} {:>9} {:>9} {:>9} {:>9} {:>9}\n", "pass", "rewrites", "declined",
                                  "operators", "MACs", "weights", "peak", "ms");
  report.json["passes"] = Json::array();
  ModelStatistics statistics;
  for (std::size_t index = 0; index < timeline.stages.size(); ++index) {
    const engine::Stage& stage = timeline.stages[index];
    const Journal& journal = stage.journal;
    if (index == 0 || !journal.rewrites.empty()) statistics = statisticsOf(stage.model);
    table += fmt::format("{:30} {:8} {:8} {:9} {:>9} {:>9} {:>9} {:9.2f}\n",
                         index ? stage.pass + printable(stage.arguments) : "(as opened)", journal.rewrites.size(),
                         journal.declines.size(), statistics.instrs, countText(statistics.macs),
                         sizeText(statistics.weightBytes), sizeText(statistics.peakBytes), 1e3 * stage.seconds);
    if (index == 0) continue;

    Json json{{"name", stage.pass},
              {"rewrites", journal.rewrites.size()},
              {"ms", 1e3 * stage.seconds},
              {"operators", statistics.instrs},
              {"macs", statistics.macs},
              {"weight_bytes", statistics.weightBytes},
              {"peak_bytes", statistics.peakBytes},
              {"declined", Json::array()}};
    if (!stage.arguments.empty()) json["arguments"] = stage.arguments;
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

void reportHistory(const engine::Timeline& timeline, std::string_view name, Report& report) {
  report.json["history"] = Json::array();
  for (const engine::HistoryEvent& event : engine::historyOf(timeline, engine::findEntity(timeline, name))) {
    const std::string moment = engine::momentText(timeline, event.moment);
    report.text += fmt::format("{}: {}: {}\n", moment, event.what, event.reason);
    report.json["history"].push_back({{"at", moment}, {"what", event.what}, {"reason", event.reason}});
  }
}

/// Ends the timeline at the first breakpoint that is hit.
void runToBreakpoint(std::span<const engine::Breakpoint> breakpoints,
                     const std::optional<engine::ValueMismatch>& mismatch, engine::Timeline& timeline, Report& report) {
  const auto hit =
      engine::nextBreak(timeline, {}, breakpoints, mismatch ? std::optional(mismatch->moment) : std::nullopt);
  report.json["break"] = nullptr;
  if (!hit) return notice("no breakpoint was hit");
  const std::string moment = engine::momentText(timeline, hit->moment);
  report.json["break"] = {{"at", moment},
                          {"pass", timeline.stages[hit->moment.stage].pass},
                          {"rewrite", hit->moment.rewrite},
                          {"why", hit->why}};
  report.text += fmt::format("stopped at {}: {}\n", moment, hit->why);
  if (hit->moment.rewrite > 0) {
    report.text += diffText(timeline.modelAt(hit->moment.stage, hit->moment.rewrite - 1),
                            timeline.modelAt(hit->moment.stage, hit->moment.rewrite)) +
                   "\n";
  }
  engine::cutAt(timeline, hit->moment);
}

void reportFitting(const engine::Fitting& fitting, Report& report) {
  const auto lineOf = [](const engine::TargetReport& answer) {
    std::string text = answer.summary();
    for (const auto& [name, value] : answer.figures) {
      const auto [title, amount] = engine::figureText(name, value);
      text += fmt::format("; {}: {}", title, amount);
    }
    return text;
  };
  report.text += fmt::format("\nbefore: {}\nafter:  {}\n{}", lineOf(fitting.before), lineOf(fitting.after),
                             rejectionsText(fitting.after));
  if (!fitting.after.runs && fitting.after.rejected.empty()) report.text += "  " + fitting.after.failure + "\n";
  if (fitting.leastSqnr) report.text += views::fidelityText(fitting) + "\n";
  const auto sqnrJson = [](std::optional<double> sqnr) {
    return sqnr ? Json(engine::compare::finiteSqnr(*sqnr)) : Json();
  };
  for (const std::string& note : fitting.notes) report.text += "note: " + note + "\n";
  report.json["target"] = {{"pipeline", fitting.pipeline},
                           {"before", targetJson(fitting.before)},
                           {"after", targetJson(fitting.after)},
                           {"sqnr_db", sqnrJson(fitting.leastSqnr)},
                           {"sqnr_db_before", sqnrJson(fitting.leastSqnrBefore)},
                           {"notes", fitting.notes}};
  report.checkFailed |= !fitting.after.takesAll || fitting.ruinsOutputs();
}

struct PassesCommand {
  ModelOptions source;
  StageOptions stage;
  InputOptions inputs;
  ValueCheckOptions check;
  TargetOptions targetOptions;
  bool list = false;
  bool verify = false;
  bool printDiff = false;
  std::vector<std::string> breaks;
  std::string history;
  std::string output;

  void declare(CLI::App& command) {
    addModelOptions(command, source);
    addStageOptions(command, stage);
    addInputOptions(command, inputs);
    command.get_option("--input-dir")
        ->description(
            "For --verify and for passes that run the model: input_0.npy, input_1.npy, ...; or else many inputs, as "
            "for "
            "compare");
    addValueCheckOptions(command, check);
    addTargetOptions(command, targetOptions);
    command.add_flag("--list", list, "List the passes and pipelines");
    command.add_flag("--verify", verify, "Also compare values after each rewrite");
    command.add_flag("--print-diff", printDiff, "Print each rewrite with its reason and diff");
    addRepeatable(command, "--break", breaks, "Stop at pass:NAME, entity:NAME, operator:NAME, fault or mismatch");
    command.add_option("--history", history, "Say what the passes did to an entity: #3, I3, %7 or a tensor's name");
    command.add_option("-o,--output", output, "Save the result as .tflite, .circle or .coco");
  }

  void run(Report& report) const {
    if (list) return listPasses(report);
    const Model model = openModel(source);
    const bool checksValues = verify || std::ranges::count(breaks, "mismatch") > 0;
    if (checksValues) reportVerdict({}, report);
    StageOptions steps = stage;
    const std::optional<engine::Target> target = takeTarget(targetOptions, steps);
    PreparedRun prepared = checksValues || inputs.givesAny() || target
                               ? prepareSampledRun(steps, inputs, model, check)
                               : PreparedRun{.run = engine::RunOptions(), .pipeline = pipelineOptionsOf(steps, model)};
    std::optional<engine::Fitting> fitting;
    if (target) {
      fitting = engine::fitToTarget(model, *target, steps.pipeline.value_or("optimize"), prepared.pipeline,
                                    prepared.inputs, caller().stop);
      std::tie(steps.pipeline, prepared.pipeline) = std::tie(fitting->pipeline, fitting->options);
    }
    // Lowering would fix dynamic dimensions and expand the weights of the saved model.
    const bool savesModel = !output.empty() && !output.ends_with(".coco");
    engine::Timeline timeline = runTimeline(steps, model, savesModel ? "optimize" : "default", prepared.pipeline,
                                            engine::Verification::EveryPass);
    reportDiagnostics(timeline.stages.front().diagnostics, report);

    engine::ValueCheck checked;
    const auto& [verdict, mismatch] = checked;
    if (checksValues && !timeline.error) {
      checked =
          engine::checkValues(timeline, prepared.inputs, prepared.run, prepared.scope, check.tolerance, caller().stop);
      reportVerdict(verdict, report);
      report.json["mismatch"] = mismatch ? mismatchJson(timeline, *mismatch) : Json();
      if (mismatch) notice(engine::momentText(timeline, mismatch->moment) + ": " + mismatch->message);
      if (report.isNotJudged) notice(verdict.text());
    }
    std::vector<engine::Breakpoint> breakpoints;
    breakpoints.reserve(breaks.size());
    for (const std::string& text : breaks) breakpoints.push_back(engine::parseBreakpoint(timeline, text));
    if (!history.empty()) reportHistory(timeline, history, report);
    if (!breakpoints.empty()) runToBreakpoint(breakpoints, mismatch, timeline, report);
    reportStages(timeline, printDiff, report);
    if (verdict.isSame()) {
      report.text += fmt::format("verified on {}: every rewrite is sound, and none moved the outputs\n{}\n",
                                 nameOf(prepared.run.backend), verdict.text());
    }

    const Model& result = finalStage(timeline);
    if (!report.checkFailed && !report.isNotJudged) report.model = result;
    if (!output.empty()) save(timeline, report);
    if (!fitting) return;
    if (!stage.after.empty() || !stage.disabled.empty() || !breaks.empty())
      engine::reassess(*fitting, model, result, prepared.inputs, caller().stop);
    reportFitting(*fitting, report);
  }

  void save(const engine::Timeline& timeline, const Report& report) const {
    if (report.checkFailed) return notice(printable(output) + " is not written, since the outputs moved");
    if (report.isNotJudged)
      return notice(printable(output) + " is not written; without --verify it is saved unchecked");
    try {
      for (const std::string& text : passes::saveStage(timeline.result(), output, caller().stop)) notice(text);
    } catch (const Unsupported& error) {
      const std::optional<engine::SavableStage> savable =
          engine::lastSavableStage(timeline, {timeline.stages.size() - 1}, output);
      if (!savable) throw;
      unsupported("{}; {} saves it ({})", savable->text,
                  savable->stage == 0 ? "--pipeline none" : "--after " + engine::momentText(timeline, {savable->stage}),
                  error.what());
    }
  }
};

}  // namespace

void addPassesCommand(CommandLine& line) {
  line.add<PassesCommand>("passes", "Run a pipeline and say what each pass did");
}

}  // namespace passlens::app
