// Neighbouring Evals whose operators have the same `fusion` number may run together on `cpu`. Each stays an ordinary
// operator with its own results, so whatever ignores the number gets the same values by running them one by one.
#pragma once

#include "core/ir/Module.h"

namespace passlens {

inline constexpr std::string_view kFusionAttribute = "fusion";

/// Nothing for an instruction that has no such number, or that this stage lacks.
std::optional<std::int64_t> fusionOf(const Module& module, InstrId instr);

Attributes withoutFusion(const Attributes& attributes);

/// The bag that an Eval's one result fills, if it is a temporary that nothing else writes and only `readers` need, each
/// as a whole. Otherwise none.
BagId bagPassedOnlyTo(const Module& module, InstrId instr, std::span<const InstrId> readers);

/// Instructions that run as one step. Only the last has a result that outlives it.
struct FusedGroup {
  std::size_t first = 0, count = 0;  ///< Within the program.
};

/// The runs of `program` that have one number, are scheduled on `cpu`, and pass their results only to each other.
std::vector<FusedGroup> fusedGroups(const Module& module, std::span<const InstrId> program);

/// Longer runs are no groups, which bounds the work of finding and planning them.
constexpr std::size_t kMostFused = 32;

}  // namespace passlens
