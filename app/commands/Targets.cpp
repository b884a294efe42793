#include "app/commands/Targets.h"

#include <cmath>

#include "app/commands/OptionKinds.h"
#include "core/ir/Naming.h"
#include "core/support/Error.h"
#include "core/support/Text.h"
#include "engine/target/TargetText.h"

namespace passlens::app {
namespace {

Json placedInstrJson(const engine::TargetReport& report, const Location& where) {
  const Module& module = report.model[where.module];
  const InstrId instr = where.entity.as<Instr>();
  return {{"subgraph", where.module.value},
          {"entity", label(instr)},
          {"operator", instrName(module, instr)},
          {"origins", module[instr].origins}};
}

Json partitionJson(const engine::TargetReport& report, const engine::Partition& partition) {
  Json json{{"subgraph", partition.module.value}, {"place", partition.place}, {"delegated", partition.isDelegated}};
  for (const InstrId instr : partition.instrs)
    json["instructions"].push_back(placedInstrJson(report, {partition.module, instr}));
  return json;
}

Json movedTensorJson(const engine::TargetReport& report, const Location& where, std::uint64_t bytes) {
  const Module& module = report.model[where.module];
  return {{"subgraph", where.module.value},
          {"entity", label(where.entity)},
          {"name", displayName(module, where.entity)},
          {"bytes", bytes}};
}

void addOptionsBesideName(CLI::App& command, TargetOptions& options, CLI::Option* name) {
  command.add_option("--runner", options.runner, "A target of your own: a command that follows the runner protocol")
      ->excludes(name);
  addPythonOption(command, options.python);
  command.add_option("--target-timeout", options.timeoutSeconds, "Seconds after which a target counts as hanging")
      ->check(CLI::Range(0.001, 1e9))
      ->capture_default_str();
}

}  // namespace

CLI::Option* addPythonOption(CLI::App& command, std::string& python) {
  return command.add_option("--python", python,
                            "The Python that has the targets, unless PASSLENS_PYTHON is set (default python3)");
}

void addTargetOptions(CLI::App& command, TargetOptions& options) {
  addOptionsBesideName(
      command, options,
      command.add_option("--target", options.name, "litert, litert-gpu, micro, onert, or ethos-u55-128 and its kin"));
}

std::optional<engine::Target> takeTarget(const TargetOptions& options, StageOptions& stage) {
  if (options.name.empty() && !options.runner) return std::nullopt;
  engine::Target target =
      options.runner ? engine::targetWithRunner(*options.runner) : engine::targetNamed(options.name);
  target.python = options.python;
  target.timeoutSeconds = options.timeoutSeconds;
  target.threads = stage.device.threads;
  target.float16 = std::exchange(stage.device.float16, false);
  require(!target.float16 || target.heedsFloat16(), "{} does not compute in 16 bits; --float16 is for litert-gpu",
          target.name);
  return target;
}

CLI::Option* addAgainstOptions(CLI::App& command, std::string& against, TargetOptions& options,
                               const std::string& help) {
  std::vector<std::string> names;
  for (const BackendId backend : runtime::backendsDefaultFirst()) names.emplace_back(nameOf(backend));
  for (const engine::KnownTarget& target : engine::knownTargets()) names.emplace_back(target.name);
  CLI::Option* option =
      command.add_option("--against", against, help)->check(CLI::IsMember(names).description("BACK END or TARGET"));
  addOptionsBesideName(command, options, option);
  return option;
}

std::optional<engine::Target> takeTarget(const std::string& against, TargetOptions options, StageOptions& stage) {
  if (engine::isTargetName(against)) options.name = against;
  return takeTarget(options, stage);
}

Json targetJson(const engine::TargetReport& report) {
  const auto orNull = [](const std::string& text) { return text.empty() ? Json() : Json(text); };
  Json json{{"target", report.target.name},      {"runtime", report.runtime},  {"device", orNull(report.device)},
            {"float16", report.target.float16},  {"runs", report.runs},        {"takes_all", report.takesAll},
            {"failure", orNull(report.failure)}, {"rejected", Json::array()},  {"stranded", Json::array()},
            {"partitions", Json::array()},       {"transfers", Json::array()}, {"notes", report.notes}};
  for (const engine::Rejection& rejection : report.rejected)
    json["rejected"]
        .emplace_back(placedInstrJson(report, rejection.instr))
        .update({{"reason", rejection.reason}, {"cure", orNull(rejection.cure)}});
  for (const Location& instr : report.stranded) json["stranded"].push_back(placedInstrJson(report, instr));
  for (const engine::Partition& partition : report.partitions)
    json["partitions"].push_back(partitionJson(report, partition));
  for (const auto& [object, from, to, bytes] : report.transfers)
    json["transfers"].emplace_back(movedTensorJson(report, object, bytes)).update({{"from", from}, {"to", to}});
  for (const auto& [name, bytes] : report.arenaParts) json["arena_parts"].push_back({{"name", name}, {"bytes", bytes}});
  if (report.peak) {
    json["peak"] = {{"instruction", placedInstrJson(report, report.peak->instr)}, {"tensors", Json::array()}};
    for (const auto& [object, bytes] : report.peak->objects)
      json["peak"]["tensors"].push_back(movedTensorJson(report, object, bytes));
  }
  if (!report.opResolver.empty()) json["op_resolver"] = report.opResolver;
  json["figures"] = Json::object();
  for (const auto& [name, value] : report.figures) {
    const Json number =
        value == std::trunc(value) && std::abs(value) < 0x1p53 ? Json(static_cast<std::int64_t>(value)) : Json(value);
    json["figures"][name] = number;
    // A runner of the user's may call a figure anything, so only these endings can stand beside the other fields.
    if (name.ends_with("_bytes") || name.ends_with("_ms") || name.ends_with("_cycles")) json[name] = number;
  }
  return json;
}

std::string rejectionsText(const engine::TargetReport& report) {
  constexpr std::size_t kMostNamed = 6;
  std::string text;
  for (const std::vector<engine::Rejection>& group : engine::groupedRejections(report)) {
    const auto nameOf = [&](const engine::Rejection& each) {
      return describe(report.model[each.instr.module], each.instr.entity);
    };
    text += "  " + join(std::span(group).first(std::min(group.size(), kMostNamed)), ", ", nameOf);
    if (group.size() > kMostNamed) text += fmt::format(" and {} more", group.size() - kMostNamed);
    text += fmt::format("\n    {}\n", group[0].reason);
    if (!group[0].cure.empty()) text += fmt::format("    cure: {}\n", group[0].cure);
  }
  return text;
}

}  // namespace passlens::app
