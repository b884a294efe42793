#include "engine/target/TargetReport.h"

#include <algorithm>
#include <future>

#include "core/ir/Naming.h"
#include "core/support/Error.h"
#include "core/support/Text.h"
#include "core/text/Parser.h"
#include "engine/target/MicroSetup.h"
#include "engine/target/Partitions.h"
#include "engine/target/Rejections.h"
#include "engine/target/ShippedForm.h"

namespace passlens::engine {
namespace {

std::size_t operatorsIn(const Model& model) {
  std::size_t count = 0;
  for (const Module& module : model.modules()) count += module.program().size();
  return count;
}

std::size_t delegatedIn(std::span<const Partition> partitions) {
  std::size_t count = 0;
  for (const Partition& partition : partitions) count += partition.isDelegated ? partition.instrs.size() : 0;
  return count;
}

void placeOperators(const RunnerReply& reply, TargetReport& report) {
  report.partitions = partitionsOf(report.model, reply, report.rejected, report.target.name);
  report.transfers = transfersBetween(report.model, report.partitions);
  if (reply.accelerator.empty()) return;
  std::set<Location> rejected;
  for (const Rejection& rejection : report.rejected) rejected.insert(rejection.instr);
  for (const Partition& partition : report.partitions) {
    for (const InstrId instr : partition.isDelegated ? std::span<const InstrId>() : partition.instrs) {
      if (!rejected.contains({partition.module, instr})) report.stranded.push_back({partition.module, instr});
    }
  }
  if (!reply.delegated || *reply.delegated == delegatedIn(report.partitions)) return;
  report.notes.push_back(fmt::format("the runtime counts {} on the {}, where the partitions shown have {}",
                                     counted(*reply.delegated, "operator"), reply.accelerator,
                                     delegatedIn(report.partitions)));
}

TargetStatus statusOf(const KnownTarget& known, const std::string& python, const std::stop_token& stop) {
  TargetStatus status{known.name, known.summary};
  Target target = targetNamed(known.name);
  target.python = python;
  const std::array jobs{
      RunnerJob{shippedForm(parseModel("module { input %x: f32[4] %y: f32[4] = ReLU(%x) output %y }"), target)}};
  try {
    const RunnerAnswers answers = askRunner(target, jobs, stop);
    status.obstacle = answers.replies[0].failure;
    if (status.obstacle.empty())
      std::tie(status.runtime, status.device) = std::tie(answers.runtime, answers.replies[0].device);
  } catch (const Unsupported& error) {
    status.obstacle = error.what();
  }
  return status;
}

}  // namespace

std::string TargetReport::summary() const {
  const std::size_t all = operatorsIn(model);
  if (takesAll)
    return fmt::format("{} takes {}", target.title(),
                       all == 1 ? "the one operator" : fmt::format("all {} operators", all));
  const std::string rejects = fmt::format("rejects {} of {}", rejected.size(), counted(all, "operator"));
  if (!runs)
    return fmt::format("{} does not run the model{}", target.title(), rejected.empty() ? "" : ", and " + rejects);
  if (stranded.empty()) return target.title() + " " + (rejected.empty() ? "does not take every operator" : rejects);
  return fmt::format("{} {}, and so leaves {} on the CPU", target.title(), rejects, rejected.size() + stranded.size());
}

TargetReport askTarget(const Model& stage, const Target& target, ModuleId entry, std::span<const Tensor> inputs,
                       const std::stop_token& stop) {
  const Model shipped = shippedForm(stage, target, stop);
  const std::vector<Tensor> values(inputs.begin(), inputs.end());
  RunnerAnswers answers = askRunner(target, std::array{RunnerJob{shipped, {{entry, values}}, true}}, stop);
  RunnerReply& reply = answers.replies[0];
  TargetReport report{.target = target,
                      .runtime = answers.runtime,
                      .device = reply.device,
                      .model = shipped,
                      .runs = reply.end == RunnerReply::End::Done,
                      .failure = reply.failure,
                      .figures = reply.figures,
                      .arenaParts = reply.arenaParts,
                      .outputs = reply.outputs[0]};
  report.rejected = findRejections(shipped, target, reply, Cutter(shipped, target, entry, values, stop), report.notes);
  if (report.runs) placeOperators(reply, report);
  // A runtime may leave operators to the CPU without a word, so its count has a say too.
  const bool leavesAll = reply.delegated == 0 && operatorsIn(shipped) > 0;
  report.takesAll = report.runs && reply.refusals.empty() && !leavesAll;
  if (report.runs && target.computesValues() && report.outputs.empty() && !shipped[entry].outputs().empty())
    report.notes.emplace_back("the target loaded the model, but did not run this signature");
  // Emitted code holds only some rows of its largest tensors.
  if (report.figures.contains("arena_bytes") && target.family != TargetFamily::Cpp)
    report.peak = peakTensorsOf(shipped[{0}]);
  if (target.family == TargetFamily::Micro) report.opResolver = opResolverFor(shipped);
  return report;
}

std::vector<TargetStatus> findTargets(const std::string& python, const std::stop_token& stop) {
  std::vector<std::future<TargetStatus>> pending;
  for (const KnownTarget& known : knownTargets()) {
    if (known.family != TargetFamily::EthosU || known.name == "ethos-u55-128")
      pending.push_back(std::async(std::launch::async, statusOf, known, python, stop));
  }
  std::vector<TargetStatus> statuses(pending.size());
  std::ranges::transform(pending, statuses.begin(), &std::future<TargetStatus>::get);
  return statuses;
}

}  // namespace passlens::engine
