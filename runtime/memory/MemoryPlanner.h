#pragma once

#include "core/ir/Lifetimes.h"
#include "runtime/memory/PlannerKind.h"

namespace passlens::runtime {

/// Aligned offsets at which no two bags overlap while both are live. The lifetimes must be in order of first use; the
/// offsets are in the same order.
std::vector<std::uint64_t> planArena(std::span<const Lifetime> lifetimes, PlannerKind planner);

}  // namespace passlens::runtime
