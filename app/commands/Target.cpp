
#include "app/commands/CommandLine.h"
#include "app/commands/Inputs.h"
#include "app/commands/OptionKinds.h"
#include "app/commands/Stages.h"
#include "app/commands/Targets.h"
#include "core/ir/Naming.h"
#include "core/support/Error.h"
#include "core/support/Text.h"
#include "engine/session/StageInterfaces.h"
#include "engine/target/TargetText.h"

namespace passlens::app {
namespace {

std::string labelledLine(std::string_view label, std::string_view value) {
  return value.empty() ? "" : fmt::format("{}: {}\n", label, value);
}

std::string figuresText(const engine::TargetReport& report) {
  constexpr std::size_t kMostTensorsListed = 5;
  std::string text;
  for (const auto& [name, value] : report.figures) text += std::apply(labelledLine, engine::figureText(name, value));
  for (const auto& [name, bytes] : report.arenaParts) text += fmt::format("  {:>10}  {}\n", bytes, name);
  if (!report.peak) return text;
  const Module& module = report.model[report.peak->instr.module];
  text += fmt::format("the tensors take most at {}:\n", describe(module, report.peak->instr.entity));
  for (const auto& [object, bytes] :
       std::span(report.peak->objects).first(std::min(report.peak->objects.size(), kMostTensorsListed)))
    text += fmt::format("  {:>10}  {} {}\n", bytes, specText(module[object.entity.as<Object>()]),
                        describe(module, object.entity));
  return text;
}

struct TargetCommand {
  ModelOptions source;
  StageOptions stage;
  InputOptions inputs;
  TargetOptions options;

  void declare(CLI::App& command) {
    addModelOptions(command, source);
    addTargetOptions(command, options);
    addStageOptions(command, stage);
    addInputOptions(command, inputs);
  }

  void run(Report& report) const {
    StageOptions own = stage;
    const std::optional<engine::Target> target = takeTarget(options, own);
    require(target.has_value(), "name a target with --target, or give --runner; `passlens --batch devices` lists them");
    const Model model = openModel(source);
    const PreparedRun prepared = prepareRun(own, inputs, model);
    const engine::Timeline timeline = runTimeline(own, model, "none", prepared.pipeline);
    reportDiagnostics(timeline.stages.front().diagnostics, report);
    const ModuleId entry = prepared.run.entry;
    const engine::TargetReport answer = engine::askTarget(
        timeline.result(), *target, entry,
        engine::inputsForStage(model[entry], timeline.result()[entry], prepared.inputs), caller().stop);

    report.json.update(targetJson(answer));
    report.checkFailed = !answer.takesAll;
    report.text = fmt::format("{}\n{}\n", engine::runtimeText(answer), answer.summary());
    if (!answer.runs && answer.rejected.empty()) report.text += "  " + answer.failure + "\n";
    report.text += rejectionsText(answer) + labelledLine("partitions", engine::partitionsText(answer)) +
                   labelledLine("transfers between them", engine::transfersText(answer)) + figuresText(answer);
    if (answer.runs && !answer.opResolver.empty()) report.text += "\n" + answer.opResolver;
    for (const std::string& note : answer.notes) report.text += "note: " + note + "\n";
    if (!answer.takesAll && !stage.pipeline && target->command.empty())
      report.text += fmt::format("`passes --target {} -o FILE` rewrites what it can\n", target->name);
  }
};

}  // namespace

void addTargetCommand(CommandLine& line) {
  line.add<TargetCommand>("target", "Ask the runtime that you ship on what it makes of a model");
}

}  // namespace passlens::app
