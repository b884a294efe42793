#include "app/commands/CommandLine.h"
#include "app/commands/Inputs.h"
#include "app/commands/OptionKinds.h"
#include "app/commands/Stages.h"
#include "core/diff/ModelDiff.h"
#include "core/diff/StageDiff.h"
#include "core/ir/Naming.h"
#include "core/ir/Queries.h"
#include "core/support/Error.h"

namespace passlens::app {
namespace {

/// An outside step may change everything, so only what it did to the writer of the first differing tensor is told.
void reportWriter(const Model& before, const Model& after, const Location& tensor, Report& report) {
  const Module& module = after[tensor.module];
  const Location writer{tensor.module, producer(module, tensor.entity.as<Object>())};
  if (!writer.entity) return;
  const ModelDiff diff = diffAlignedModels(before, after);
  std::vector<std::string> changes;
  if (std::ranges::count(diff.added, writer)) changes.emplace_back("it was added");
  const auto changed = std::ranges::find(diff.changed, writer, &ChangedOperator::after);
  if (changed != diff.changed.end())
    std::ranges::transform(changed->differences, std::back_inserter(changes), &Difference::text);
  const Origins& origins = module[writer.entity.as<Instr>()].origins;
  report.json["culprit"].update({{"operator", origins.empty() ? Json() : Json(origins[0])}, {"changes", changes}});
  report.text += fmt::format("written by: {}\n", describe(module, writer.entity));
  for (const std::string& change : changes) report.text += fmt::format("    {}\n", change);
}

void reportCulprit(const engine::Timeline& timeline, const engine::ValueMismatch& culprit, Report& report) {
  const auto [stage, rewrites] = culprit.moment;
  report.text =
      fmt::format("culprit: {}\neffect:  {}\n", engine::momentText(timeline, culprit.moment), culprit.message);
  if (culprit.tensor.entity) report.text += fmt::format("first differing: {}\n", culprit.tensorName);
  if (rewrites == 0) return;
  const Rewrite& rewrite = engine::rewriteAt(timeline, culprit.moment);
  const Model before = timeline.modelAt(stage, rewrites - 1);
  const Model after = timeline.modelAt(stage, rewrites);
  if (!rewrite.replacesModel()) {
    report.text += fmt::format("its reason: {}\n\n{}", rewrite.reason, diffText(before, after));
    return;
  }
  report.text += fmt::format("its {}\n", rewrite.reason);
  if (culprit.tensor.entity) reportWriter(before, after, culprit.tensor, report);
}

struct BisectCommand {
  ModelOptions source;
  StageOptions stage;
  InputOptions inputs;
  ValueCheckOptions check;

  void declare(CLI::App& command) {
    addModelOptions(command, source);
    addStageOptions(command, stage);
    addInputOptions(command, inputs);
    command.get_option("--input-dir")
        ->description("input_0.npy, input_1.npy, ...; or else many inputs, as for compare");
    addSequenceOptions(command, inputs.sequence);
    addValueCheckOptions(command, check);
  }

  void run(Report& report) const {
    const Model model = openModel(source);
    reportVerdict({}, report);
    const PreparedRun prepared = prepareSampledRun(stage, inputs, model, check);
    engine::Timeline timeline =
        runTimeline(stage, model, "default", prepared.pipeline, engine::Verification::EveryPass);
    reportDiagnostics(timeline.stages.front().diagnostics, report);

    // A pass that fails is the culprit, unless an earlier one has moved the outputs already.
    std::optional<engine::ValueMismatch> failure;
    std::optional<engine::Stage> failed;
    try {
      finalStage(timeline);
    } catch (const CheckFailed& error) {
      failure = {{timeline.stages.size() - 1, timeline.stages.back().journal.rewrites.size()}, {}, {}, error.what()};
      failed = std::move(timeline.stages.back());
      timeline.stages.pop_back();
    }
    auto [verdict, culprit] =
        engine::checkValues(timeline, prepared.inputs, prepared.run, prepared.scope, check.tolerance, caller().stop);
    if (failed) timeline.stages.push_back(*std::move(failed));
    const bool hasFailed = !culprit && failure;
    if (hasFailed) {
      culprit = failure;
      verdict = {engine::Verdict::Kind::Different, failure->message, verdict.coverage};
    }

    reportVerdict(verdict, report);
    report.json["culprit"] = culprit ? mismatchJson(timeline, *culprit) : Json();
    if (!culprit) {
      if (verdict.isSame())
        report.text =
            fmt::format("no rewrite moves the outputs beyond the tolerance on {}\n", nameOf(prepared.run.backend));
      report.text += verdict.text() + "\n";
      return;
    }
    report.json["culprit"]["failed"] = hasFailed;
    reportCulprit(timeline, *culprit, report);
  }
};

}  // namespace

void addBisectCommand(CommandLine& line) {
  line.add<BisectCommand>("bisect", "Name the first rewrite that moves the outputs");
}

}  // namespace passlens::app
