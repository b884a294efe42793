// A fused group is a region of a phase: neighbouring Evals that their back end runs as one kernel. Each member keeps
// its own result, but only that of the last one reaches memory.
//
// Groups come about in two steps. Before there are back ends, a pass proposes one by giving operators the same number
// in the attribute `fusion`. `phase-construction` takes the attribute off again, and makes a group of the operators if
// their back end accepts them. When a later pass outdates the plan, its groups become proposals again.
#pragma once

#include "core/ir/Module.h"

namespace passlens {

/// This bounds the work of finding and planning a group.
constexpr std::size_t kMostFused = 32;

struct FusedGroup {
  std::size_t first = 0, count = 0;  ///< Within the list of instructions.
};

/// The groups among instructions that are listed in program order.
std::vector<FusedGroup> fusedGroups(const Module& module, std::span<const InstrId> instrs);

/// Why these neighbours cannot be a group on any back end. Nothing if they can.
std::optional<std::string> obstacleToGroup(const Module& module, std::span<const InstrId> members);

/// The bag that an Eval's one result fills, if it is a temporary that nothing else writes and only `readers` need, each
/// as a whole. Otherwise none.
BagId bagPassedOnlyTo(const Module& module, InstrId instr, std::span<const InstrId> readers);

inline constexpr std::string_view kFusionAttribute = "fusion";

/// The number in an operator's attribute. Nothing if it has none, or if this stage lacks the instruction.
std::optional<std::int64_t> proposedFusionOf(const Module& module, InstrId instr);
/// That number, or else the id of the last instruction of the group that it is in.
std::optional<std::int64_t> fusionOf(const Module& module, InstrId instr);

Attributes withoutFusion(const Attributes& attributes);

}  // namespace passlens
