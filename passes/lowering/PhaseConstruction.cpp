// Makes the regions that the executor walks. Each longest run of instructions on one back end becomes a block, and each
// proposed fusion that its back end accepts becomes a fused group. The order stays.
#include "passes/lowering/PhaseConstruction.h"

#include <algorithm>
#include <set>

#include "core/ir/Casting.h"
#include "core/ir/FusedGroups.h"
#include "core/ir/Naming.h"
#include "core/ir/Verifier.h"
#include "core/support/Error.h"
#include "core/support/Text.h"
#include "passes/lowering/BackendChoices.h"
#include "passes/lowering/LowerInfo.h"
#include "runtime/phases/Float16Fallback.h"

namespace passlens::passes {
namespace {

struct Phase {
  std::optional<BackendId> backend;
  std::vector<InstrId> instrs;

  bool operator==(const Phase&) const = default;
};

std::optional<BackendId> deviceHolding(const Module& module, ObjectId object) {
  const BagId id = module[object].bag;
  if (module[id].isConstant()) return std::nullopt;
  const std::optional<BackendId> owner = module[id].slot ? module[id].slot->backend : ownerOf(module, id);
  return owner && !usesHostMemory(*owner) ? owner : std::nullopt;
}

/// A Permute to or from a device goes into that device's phase, so that all of it is one submission.
std::optional<BackendId> phaseBackendOf(const Module& module, InstrId instr) {
  if (!isPermute(module[instr])) return module[instr].backend;
  const auto [from, into] = cast<Copy>(module[instr]);
  return deviceHolding(module, from).value_or(deviceHolding(module, into).value_or(kBuiltinBackend));
}

/// The host gets what a phase downloads only when the phase ends, so the same phase cannot upload it again.
class Downloads {
public:
  /// False if the instruction must start another phase.
  bool admit(const Module& module, InstrId instr) {
    if (!isPermute(module[instr])) return true;
    const auto [from, into] = cast<Copy>(module[instr]);
    if (bags_.contains(module[from].bag)) return false;
    if (deviceHolding(module, from) && !deviceHolding(module, into)) bags_.insert(module[into].bag);
    return true;
  }

private:
  std::set<BagId> bags_;
};

std::vector<Phase> longestPhases(const Module& module) {
  std::vector<Phase> phases;
  Downloads downloads;
  for (const InstrId instr : module.program()) {
    const std::optional<BackendId> backend = phaseBackendOf(module, instr);
    if (phases.empty() || phases.back().backend != backend || !downloads.admit(module, instr)) {
      phases.push_back({backend});
      downloads = {};
      downloads.admit(module, instr);
    }
    phases.back().instrs.push_back(instr);
  }
  return phases;
}

void rebuildBlocks(Editor& editor, const std::vector<Phase>& phases) {
  const Module& module = editor.module();
  const std::vector<BlockId> old = module.blocks();
  Outline outline = module.outline();
  outline.blocks.clear();
  for (const Phase& phase : phases) {
    // The usual single phase keeps its block, so that no instruction has to move.
    if (phases.size() == 1 && old.size() == 1) return editor.set(old[0], Block{phase.backend});
    outline.blocks.push_back(editor.add(Block{phase.backend}));
    for (const InstrId instr : phase.instrs) editor.append(outline.blocks.back(), instr);
  }
  editor.setOutline(std::move(outline));
  for (const BlockId block : old) editor.destroy(block);
}

/// The runs of instructions in one phase that have the same number.
std::vector<std::span<const InstrId>> proposalsIn(const Module& module, std::span<const InstrId> instrs) {
  std::vector<std::span<const InstrId>> runs;
  for (std::size_t first = 0, end = 1; first < instrs.size(); first = end++) {
    const std::optional<std::int64_t> number = proposedFusionOf(module, instrs[first]);
    if (!number) continue;
    while (end < instrs.size() && proposedFusionOf(module, instrs[end]) == number) ++end;
    runs.push_back(instrs.subspan(first, end - first));
  }
  return runs;
}

std::optional<std::string> obstacleToProposal(const Module& module, std::span<const InstrId> members,
                                              std::optional<BackendId> backend, BackendChoices& choices) {
  if (!backend) return "it has no back end";
  if (members.size() == 1) return "no neighbour on its back end is to be fused with it";
  if (std::optional<std::string> obstacle = obstacleToGroup(module, members)) return obstacle;
  for (const InstrId member : members) {
    if (module[member].group) return describe(module, member) + " is in a fused group already";
    // With float16, its operands and its result are rounded as the device would have done.
    if (runtime::fellBackFromDevice(module[member])) return describe(module, member) + " stands in for a device";
  }
  const std::optional<std::string> refusal = choices.declineGroup(members, *backend);
  return refusal ? std::optional(fmt::format("{}: {}", nameOf(*backend), *refusal)) : std::nullopt;
}

void settleProposal(Editor& editor, std::span<const InstrId> members, bool isAccepted) {
  for (const InstrId member : members) {
    editor.update(mainOp(editor.module(), cast<Eval>(editor.module()[member])),
                  [](Op& op) { op.attributes = withoutFusion(op.attributes); });
    if (isAccepted) editor.update(member, [&](Instr& instr) { instr.group = members.back(); });
  }
}

/// A group's operands are live throughout the group, which an arena that was planned without it may not allow.
void dropOutdatedArenas(Editor& editor) {
  const Module& module = editor.module();
  const bool isPlanned = std::ranges::any_of(module.all<Bag>(), [&](BagId id) { return module[id].slot.has_value(); });
  if (!isPlanned || hasSoundArenas(module)) return;
  for (const BagId id : module.all<Bag>()) {
    if (module[id].slot) editor.update(id, [](Bag& bag) { bag.slot.reset(); });
  }
}

void constructPhases(PassContext& context, const Module& module) {
  const std::vector<Phase> wanted = longestPhases(module);
  if (wanted.empty()) return;
  std::vector<Phase> present;
  for (const BlockId block : module.blocks()) present.push_back({module[block].backend, module.instrs(block)});

  BackendChoices choices(module, context.options.lowering.device);
  std::vector<std::pair<std::span<const InstrId>, bool>> proposals;
  std::size_t groups = 0;
  for (const Phase& phase : wanted) {
    for (const std::span<const InstrId> members : proposalsIn(module, phase.instrs)) {
      throwIfStopped(context.stop);
      const std::optional<std::string> obstacle = obstacleToProposal(module, members, phase.backend, choices);
      if (obstacle) context.rewriter.decline({module.id(), members.back()}, "it is not fused: " + *obstacle);
      // Before scheduling it is too early to tell.
      if (phase.backend) proposals.emplace_back(members, !obstacle);
      groups += !obstacle;
    }
  }

  std::string reason = wanted.size() == 1 ? "all instructions run on one back end"
                                          : fmt::format("the back end changes {} times", wanted.size() - 1);
  if (groups > 0) reason += ", with " + counted(groups, "fused group");
  Change change = context.rewriter.begin({module.id()}, reason);
  if (wanted != present) rebuildBlocks(change, wanted);
  for (const auto& [members, isAccepted] : proposals) settleProposal(change, members, isAccepted);
  if (groups > 0) dropOutdatedArenas(change);
  change.commit();
}

class PhaseConstruction final : public Pass {
public:
  PhaseConstruction()
      : Pass({"phase-construction",
              "Makes each run of instructions on one back end a block, and each accepted fusion a group in it.",
              Exactness::Exact}) {}
  bool keepsLowering() const override { return true; }
  bool keepsPlan() const override { return true; }

  void run(PassContext& context) const override {
    for (const Module& module : context.model().modules()) constructPhases(context, module);
  }
};

}  // namespace

bool hasItsPhases(const Module& module) {
  return std::ranges::all_of(module.blocks(), [&](BlockId block) {
    const std::optional<BackendId> backend = module[block].backend;
    Downloads downloads;
    return std::ranges::all_of(module.instrs(block), [&](InstrId instr) {
      const std::optional<BackendId> wanted = phaseBackendOf(module, instr);
      const bool isHostPermute = wanted == kBuiltinBackend && isPermute(module[instr]);
      return (wanted == backend || (isHostPermute && backend && usesHostMemory(*backend))) &&
             downloads.admit(module, instr) && !(backend && proposedFusionOf(module, instr));
    });
  });
}

const Pass& phaseConstruction() { return instanceOf<PhaseConstruction>(); }

}  // namespace passlens::passes
