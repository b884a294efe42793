// Finds the tensors whose channels can be scaled together at no cost: layers write them, layers read them, and all
// operators in between pass a positive factor on.
#pragma once

#include "passes/quantize/Calibration.h"

namespace passlens::passes::quantize {

/// The channels lie along the last axis.
struct ChannelGroup {
  std::int64_t channels = 0;
  std::vector<ObjectId> tensors;
  std::vector<InstrId> writers, readers;  ///< Layers.
};

/// No layer in them shares its weights.
std::vector<ChannelGroup> findChannelGroups(const Module& module, const WeightSharers& sharers);

}  // namespace passlens::passes::quantize
