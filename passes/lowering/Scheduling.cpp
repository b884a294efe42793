// Gives each instruction a back end, and each bag the sets of back ends that write and read it.
#include <algorithm>

#include "core/ir/Casting.h"
#include "core/ir/Naming.h"
#include "core/ir/Queries.h"
#include "core/ops/OperatorTable.h"
#include "core/support/Error.h"
#include "core/support/Text.h"
#include "passes/lowering/BackendChoices.h"
#include "passes/lowering/Heft.h"
#include "passes/lowering/LowerInfo.h"
#include "passes/lowering/MeasuredCosts.h"
#include "runtime/BackendRegistry.h"

namespace passlens::passes {
namespace {

struct Placement {
  std::optional<BackendId> backend;
  std::string reason;
};

std::vector<BackendId> priorityList(const PipelineOptions& options) {
  std::vector<BackendId> list{options.backend};
  for (const BackendId backend : options.lowering.fallbacks) {
    if (std::ranges::count(list, backend) == 0) list.push_back(backend);
  }
  return list;
}

class ModuleScheduler {
public:
  ModuleScheduler(const PassContext& context, const Module& module)
      : context_(context),
        module_(module),
        options_(context.options.lowering),
        priorities_(priorityList(context.options)),
        choices_(module, options_.device),
        program_(module.program()),
        owners_(module.idLimit<Bag>()) {}

  const std::vector<InstrId>& program() const { return program_; }

  std::vector<Placement> place(const MeasuredCosts* costs) {
    const std::vector<BackendId> quickest = costs ? scheduleByHeft(heftTasks(*costs)) : std::vector<BackendId>();
    std::vector<Placement> placements;
    for (const InstrId instr : program_) {
      throwIfStopped(context_.stop);
      std::optional<BackendId> first = demanded(instr);
      std::string why = first ? "it was assigned there" : "";
      if (!first && costs && isa<Eval>(module_[instr]))
        std::tie(first, why) = std::pair(quickest[placements.size()], "it was measured to finish sooner");
      const Placement& placement = placements.emplace_back(placeOne(instr, first, why));
      for (const BagId bag : bagsWritten(module_, instr)) {
        if (!owners_[bag.value]) owners_[bag.value] = placement.backend;
      }
    }
    return placements;
  }

private:
  std::optional<BackendId> demanded(InstrId instr) const {
    for (const std::int32_t index : module_[instr].origins) {
      if (const auto found = options_.byIndex.find({module_.id(), index}); found != options_.byIndex.end())
        return found->second;
    }
    for (const ObjectId result : options_.byName.empty() ? std::vector<ObjectId>() : objectsWritten(module_, instr)) {
      if (const auto found = options_.byName.find(module_[result].name); found != options_.byName.end())
        return found->second;
    }
    const auto found =
        options_.byKind.empty() ? options_.byKind.end() : options_.byKind.find(instrName(module_, instr));
    return found == options_.byKind.end() ? std::nullopt : std::optional(found->second);
  }

  /// Control flow, and the Copies that only fill the caller's buffers.
  bool belongsToBuiltin(InstrId instr) const {
    if (const auto* eval = safe_cast<Eval>(&module_[instr]))
      return infoOf(module_[eval->root].kind).category == OpCategory::Control;
    const auto* copy = safe_cast<Copy>(&module_[instr]);
    if (!copy || !coversBag(module_, module_[copy->from]) || !coversBag(module_, module_[copy->into])) return false;
    const BagId source = module_[copy->from].bag;
    return isOutput(module_, module_[copy->into].bag) &&
           (module_[source].isConstant() || isInput(module_, source) || isOutput(module_, source));
  }

  Placement placeOne(InstrId instr, std::optional<BackendId> first, const std::string& why) {
    if (belongsToBuiltin(instr)) {
      std::optional<std::string> reason = choices_.decline(instr, kBuiltinBackend);
      return reason ? Placement{{}, *std::move(reason)} : Placement{kBuiltinBackend};
    }
    if (!isa<Eval>(module_[instr])) {
      // Moving elements is cheapest where they are, and a Shuffle must run where its target is.
      const std::optional<BackendId> target = owners_[bagsWritten(module_, instr).at(0).value];
      if (target && isa<Shuffle>(module_[instr]))
        return {target == kBuiltinBackend ? runtime::defaultBackend() : *target};
      const std::optional<BackendId> source = owners_[bagsRead(module_, instr).at(0).value];
      if (!first && source != kBuiltinBackend && source && !choices_.decline(instr, *source)) return {source};
    }

    std::vector<BackendId> candidates = priorities_;
    if (first && first != kBuiltinBackend) {
      std::erase(candidates, *first);
      candidates.insert(candidates.begin(), *first);
    }
    std::vector<std::string> refusals;
    for (const BackendId backend : candidates) {
      const std::optional<std::string> reason = choices_.decline(instr, backend);
      if (!reason) return {backend, refusals.empty() && backend != priorities_.front() ? why : join(refusals, "; ")};
      if (backend == candidates.back() && usesHostMemory(backend)) return {{}, *reason};
      refusals.push_back(fmt::format("{}: {}", nameOf(backend), *reason));
    }
    return {{}, join(refusals, "; ")};
  }

  std::vector<HeftTask> heftTasks(const MeasuredCosts& costs) {
    std::vector<HeftTask> tasks;
    std::vector<std::size_t> writerOf(module_.idLimit<Bag>(), HeftTask::Need::kCaller);
    for (const InstrId instr : program_) {
      HeftTask& task = tasks.emplace_back();
      const std::optional<BackendId> fixed = demanded(instr);
      for (const BackendId backend : fixed ? std::span(&*fixed, 1) : std::span<const BackendId>(priorities_)) {
        if (const auto seconds = costs.secondsOf({module_.id(), instr}, backend)) task.seconds[backend] = *seconds;
      }
      if (task.seconds.empty()) task.seconds[fixed.value_or(priorities_.back())] = 0;
      for (const BagId bag : bagsRead(module_, instr)) {
        if (!module_[bag].isConstant())
          task.needs.push_back({writerOf[bag.value], costs.transferSeconds(module_[bag].bytes().value_or(0))});
      }
      for (const BagId bag : bagsWritten(module_, instr)) {
        writerOf[bag.value] = tasks.size() - 1;
        if (isOutput(module_, bag))
          task.outputTransferSeconds += costs.transferSeconds(module_[bag].bytes().value_or(0));
      }
    }
    return tasks;
  }

  const PassContext& context_;
  const Module& module_;
  const LoweringOptions& options_;
  std::vector<BackendId> priorities_;
  BackendChoices choices_;
  std::vector<InstrId> program_;
  std::vector<std::optional<BackendId>> owners_;  ///< By bag: the back end of its first writer.
};

std::string summaryOf(std::span<const Placement> placements) {
  std::map<std::string_view, std::size_t> counts;
  for (const Placement& placement : placements)
    ++counts[placement.backend ? nameOf(*placement.backend) : "no back end"];
  return join(counts, ", ", [](const auto& entry) { return fmt::format("{} on {}", entry.second, entry.first); });
}

class Scheduling final : public Pass {
public:
  Scheduling() : Pass({"scheduling", "Assigns each instruction to a back end.", Exactness::WithinRounding}) {}
  bool keepsLowering() const override { return true; }

  void run(PassContext& context) const override {
    std::optional<MeasuredCosts> costs;
    if (context.options.lowering.scheduler == SchedulerKind::Heft && !context.model().modules().empty()) {
      costs.emplace(context, priorityList(context.options));
    }
    for (const Module& module : context.model().modules()) {
      ModuleScheduler scheduler(context, module);
      const std::vector<InstrId>& program = scheduler.program();
      const std::vector<Placement> placements = scheduler.place(costs ? &*costs : nullptr);
      bool differs = false;
      for (std::size_t i = 0; i < program.size(); ++i) {
        if (!placements[i].backend) context.rewriter.decline({module.id(), program[i]}, placements[i].reason);
        differs |= placements[i].backend != module[program[i]].backend ||
                   placements[i].reason != module[program[i]].fallbackReason;
      }
      if (!differs) continue;

      Change change = context.rewriter.begin({module.id()}, summaryOf(placements));
      dropLowering(change);
      for (std::size_t i = 0; i < program.size(); ++i) {
        change.update(program[i], [&](Instr& instr) {
          instr.backend = placements[i].backend;
          instr.fallbackReason = placements[i].reason;
        });
      }
      fillLowerInfo(change);
      change.commit();
    }
  }
};

}  // namespace

const Pass& scheduling() { return instanceOf<Scheduling>(); }

}  // namespace passlens::passes
