#pragma once

#include "engine/compare/WatchedSide.h"

namespace passlens::engine::compare {

/// One side after its first run.
struct SummarisedSide {
  const WatchedSide& watched;
  std::vector<TensorSummary> summaries;
};

/// For each tensor of the graph of `a`, the one of `b` that is meant to hold the same real values, or -1. No tensor is
/// in two pairs. The names of inner tensors play no part, except to say that one side has rescaled its channels.
std::vector<int> pairTensors(const SummarisedSide& a, const SummarisedSide& b);

}  // namespace passlens::engine::compare
