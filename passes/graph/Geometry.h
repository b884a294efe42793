// What the constant arguments of transposes, reductions and slices say about axes and extents.
#pragma once

#include "passes/graph/Dataflow.h"

namespace passlens::passes {

inline constexpr std::array kReshapes{OpKind::Reshape, OpKind::Squeeze, OpKind::ExpandDims};

/// Axis i of a transpose's result is axis permutation[i] of its input.
using Permutation = std::vector<std::int64_t>;

/// Nothing unless the operation is a Transpose with a constant permutation.
std::optional<Permutation> permutationOf(const Module& module, const Operation& operation);

/// Ascending and without repeats. Nothing unless they are constant and the input's rank is known.
std::optional<Shape> reducedAxes(const Module& module, const Operation& reduction);

/// Whether a constant has one value in all, or one for each index of a last axis of this extent.
bool isPerChannel(const TensorSpec& constant, std::int64_t channels);

/// Whether broadcasting the constant against x gives the shape of x, whatever its dynamic extents turn out to be.
bool broadcastsInto(const TensorSpec& constant, const TensorSpec& x);

/// A block of neighbouring elements of `source`, with all its axes.
struct Box {
  ObjectId source;
  Shape begin;
  Shape size;
};

/// What the object holds, if a Slice, StridedSlice, Split or SplitV cuts it from a static tensor that is no variable.
std::optional<Box> boxOf(const Module& module, ObjectId object);

/// Whether a StridedSlice takes every element of its static input, in order.
bool takesEverything(const Module& module, const Operation& slice);

}  // namespace passlens::passes
