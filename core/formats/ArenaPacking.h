// Gives tensors offsets in one arena, so that those which are needed at the same time do not overlap.
#pragma once

#include "core/ir/FileExtras.h"

namespace passlens {

struct ArenaPacking {
  std::vector<std::int64_t> offsets;  ///< One for each tensor: a multiple of 16, as TFLite Micro aligns them.
  std::int64_t bytes = 0;
};

inline bool areNeededTogether(const PlannedUse& a, const PlannedUse& b) {
  return a.first <= b.last && b.first <= a.last;
}

/// As TFLite Micro's own planner packs them: the largest first, each as low as it fits.
ArenaPacking greedyPacking(std::span<const PlannedUse> tensors);

/// The best that a bounded search finds. It is never larger than the greedy one, and the same on every run.
ArenaPacking tightPacking(std::span<const PlannedUse> tensors);

}  // namespace passlens
