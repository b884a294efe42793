// The plain parameters that the loops of runtime/loops take, as they follow from a call with static shapes. The
// reference kernels pass them on, and the emitter writes them down.
#pragma once

#include "core/ops/Window.h"
#include "runtime/loops/Detection.h"
#include "runtime/loops/Moves.h"
#include "runtime/loops/Reduction.h"
#include "runtime/loops/Resize.h"
#include "runtime/loops/Window.h"

namespace passlens::runtime::reference {

/// A walk that owns its axes.
struct Steps {
  std::vector<loops::Step> axes;

  operator loops::Walk() const { return {axes.data(), std::ssize(axes)}; }
};

/// With neighbouring axes merged where both tensors allow it. Without second strides, that tensor stays where it is.
Steps stepsOf(const Shape& shape, std::span<const std::int64_t> firstStrides,
              std::span<const std::int64_t> secondStrides = {});
/// Through two dense tensors that broadcast to `whole`.
Steps broadcastSteps(const Shape& whole, const Shape& first, const Shape& second);

/// Of a convolution or pool in two dimensions.
loops::Window windowOf(const OpCall& call);
/// The least that an average pool divides by.
std::int64_t leastDivisorOf(const OpCall& call);

struct ReductionSteps {
  Steps kept, folded;
  std::int64_t count;  ///< How many elements go into each result.
};
ReductionSteps reductionStepsOf(const OpCall& call);
/// Of a Mean or Sum.
loops::QuantizedMean quantizedMeanOf(const OpCall& call);
loops::Int8Sum int8SumOf(const OpCall& call);

loops::Sampler samplerOf(const OpCall& call, int axis);
loops::Resize resizeOf(const OpCall& call);

/// Of a Gather, GatherND or EmbeddingLookup whose result is not empty. It refers to the call's shapes.
struct GatherParameters {
  loops::Gathering gathering;
  std::size_t dataSlot, indexSlot;
};
GatherParameters gatherParametersOf(const OpCall& call, std::int64_t elementBytes);

loops::Detector detectorOf(const OpCall& call);

}  // namespace passlens::runtime::reference
