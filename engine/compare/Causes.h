// Plain reasons for an operator's own error.
#pragma once

#include "engine/compare/Comparison.h"
#include "engine/compare/WatchedSide.h"

namespace passlens::engine::compare {

/// The values that lie more than a step outside a quantised range.
struct Clipping {
  std::uint64_t count = 0;
  double energy = 0;  ///< The sum of the squares of how far.
};

/// What the runs showed of one paired tensor, beyond its measures. "Ideal" values are those that the reference's
/// operator makes of the tested side's operands.
struct Evidence {
  int reference = -1;  ///< In the graph of each side.
  int tested = -1;
  /// The tested side's quantisation, if it has any.
  const TensorSpec* grid = nullptr;
  /// Several operators may lie between two paired tensors. For each graph, reference first, this is the result of the
  /// one that does most of the work.
  std::array<int, 2> mainResult{-1, -1};

  Range expected;
  Range ideal;
  Range found;
  Clipping expectedClipping;
  Clipping idealClipping;
  std::optional<GroupedError> groups;  ///< Of the own error, for a quantised tensor that may mix kinds of value.
  std::vector<float> channelPeaks;     ///< Of the ideal values, along the last axis.

  /// By side, reference first.
  std::array<std::uint64_t, 2> notFinite{};
  std::array<std::uint64_t, 2> nans{};
  std::string sizeMismatch;
};

struct Observations {
  const WatchedSide& reference;
  const WatchedSide* tested;  ///< Null for a dump.
  /// In the order of Comparison::tensors.
  std::span<const Evidence> evidence;
  bool isRecordedInFloat16 = false;  ///< Without a tested side: whether the other runtime computed floats in 16 bits.
};

/// Fills in the causes and the ranking.
void explain(Comparison& comparison, const Observations& observations);

}  // namespace passlens::engine::compare
