#pragma once

#include "engine/compare/WatchedSide.h"

namespace passlens::engine::compare {

/// One side after its first run.
struct Surveyed {
  const Runner& runner;
  std::vector<Glimpse> glimpses;
};

/// For each tensor of the flow of `a`, the one of `b` that is meant to hold the same real values, or -1. No tensor is
/// in two pairs. The names of inner tensors play no part.
std::vector<int> pairTensors(const Surveyed& a, const Surveyed& b);

}  // namespace passlens::engine::compare
