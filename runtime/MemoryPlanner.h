#pragma once

#include "core/ir/Lifetimes.h"

namespace passlens::runtime {

/// Weighted interval colouring: from the largest bag down, each takes the lowest aligned offset at which it overlaps no
/// bag that is live at the same time. The lifetimes must be in order of first use; the offsets are in the same order.
std::vector<std::uint64_t> planArena(std::span<const Lifetime> lifetimes);

}  // namespace passlens::runtime
