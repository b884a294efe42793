#include <numeric>

#include "app/OptionKinds.h"
#include "app/batch/CommandLine.h"
#include "app/batch/Inputs.h"
#include "app/batch/Stages.h"
#include "app/batch/Targets.h"
#include "core/ir/Naming.h"
#include "core/support/Error.h"
#include "core/support/Text.h"
#include "engine/session/StageInterfaces.h"

namespace passlens::app {
namespace {

std::string partitionsText(const engine::TargetReport& report) {
  constexpr std::size_t kMostPartitionsListed = 12;
  const std::span<const engine::Partition> all = report.partitions;
  if (all.empty() || (all.size() == 1 && !all[0].isDelegated && all[0].place == report.target.name)) return {};
  const auto partitionText = [](const engine::Partition& each) {
    return fmt::format("{} on {}{}", each.instrs.size(), each.place, each.module.value ? fmt::format(" in subgraph {}", each.module.value) : "");
  };
  std::string text = "partitions: " + join(all.first(std::min(all.size(), kMostPartitionsListed)), ", ", partitionText);
  if (all.size() > kMostPartitionsListed) text += fmt::format(" and {} more", all.size() - kMostPartitionsListed);
  if (report.transfers.empty()) return text + "\n";
  const std::uint64_t bytes = std::transform_reduce(report.transfers.begin(), report.transfers.end(), std::uint64_t{0}, std::plus(), std::mem_fn(&engine::Transfer::bytes));
  return text + fmt::format("\ntransfers between them: {}, {} in all\n", counted(report.transfers.size(), "tensor"), sizeText(bytes));
}

std::string figuresText(const engine::TargetReport& report) {
  constexpr std::size_t kMostTensorsListed = 5;
  std::string text;
  for (const auto& [name, value] : report.figures) text += engine::figureText(name, value) + "\n";
  for (const auto& [name, bytes] : report.arenaParts) text += fmt::format("  {:>10}  {}\n", bytes, name);
  if (!report.peak) return text;
  const Module& module = report.model[report.peak->instr.module];
  text += fmt::format("the tensors take most at {}:\n", describe(module, report.peak->instr.entity));
  for (const auto& [object, bytes] : std::span(report.peak->objects).first(std::min(report.peak->objects.size(), kMostTensorsListed)))
    text += fmt::format("  {:>10}  {} {}\n", bytes, specText(module[object.entity.as<Object>()]), describe(module, object.entity));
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
    const engine::TargetReport answer = engine::askTarget(timeline.result(), *target, entry, engine::inputsForStage(model[entry], timeline.result()[entry], prepared.inputs));

    report.json.update(targetJson(answer));
    report.checkFailed = !answer.takesAll;
    report.text = fmt::format("{}{}\n{}\n", answer.runtime, answer.device.empty() ? "" : " on " + answer.device, answer.summary());
    if (!answer.runs && answer.rejected.empty()) report.text += "  " + answer.failure + "\n";
    report.text += rejectionsText(answer) + partitionsText(answer) + figuresText(answer);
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
