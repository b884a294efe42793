#include "app/batch/Common.h"
#include "core/diff/StageDiff.h"
#include "core/support/Error.h"

namespace passlens::app {

void bisectCommand(const Arguments& arguments, Report& report) {
  const Model model = openModel(arguments);
  const PreparedRun prepared = prepareRun(arguments, model);
  passes::Timeline timeline =
      runTimeline(arguments, model, "default", prepared.pipeline, passes::Verification::EveryPass);
  reportDiagnostics(timeline.stages.front().diagnostics, report);

  // A pass that fails is the culprit, unless an earlier one has moved the outputs already.
  std::optional<passes::ValueMismatch> failure;
  std::optional<passes::Stage> failed;
  try {
    finalStage(timeline);
  } catch (const CheckFailed& error) {
    failure = {{timeline.stages.size() - 1, timeline.stages.back().journal.rewrites.size()}, {}, {}, error.what()};
    failed = std::move(timeline.stages.back());
    timeline.stages.pop_back();
  }
  std::optional<passes::ValueMismatch> culprit = passes::checkValues(
      timeline, prepared.inputs, prepared.run, {arguments.relativeTolerance, arguments.absoluteTolerance});
  if (failed) timeline.stages.push_back(*std::move(failed));
  if (!culprit) culprit = failure;

  report.checkFailed = culprit.has_value();
  report.json["culprit"] = culprit ? mismatchJson(timeline, *culprit) : Json();
  if (!culprit) {
    report.text = "no rewrite moves the outputs beyond the tolerance\n";
    return;
  }
  const auto [stage, rewrites] = culprit->moment;
  report.text =
      fmt::format("culprit: {}\neffect:  {}\n", passes::momentText(timeline, culprit->moment), culprit->message);
  if (culprit->tensor) report.text += fmt::format("first differing: {}\n", culprit->tensorName);
  if (rewrites == 0) return;
  report.text += fmt::format("its reason: {}\n\n{}", passes::rewriteAt(timeline, culprit->moment).reason,
                             diffText(timeline.modelAt(stage, rewrites - 1), timeline.modelAt(stage, rewrites)));
}

}  // namespace passlens::app
