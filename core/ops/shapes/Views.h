// The operators whose every result is a strided selection from one input.
#pragma once

#include "core/ops/OpCall.h"
#include "core/tensor/Layout.h"

namespace passlens::shapes {

struct View {
  Shape shape;  ///< Of the result.
  Shape walk;   ///< `shape`, except for Tile, SpaceToDepth and DepthToSpace, which split some of its axes in two.
  Layout::Strided layout;  ///< From the indices of `walk` to the elements of the dense input. Strides may be negative.
};

/// The slot of the input that is viewed.
inline std::size_t viewedSlot(OpKind kind) { return kind == OpKind::Split ? 1 : 0; }

/// One for each output of a Slice, StridedSlice, Transpose, ReverseV2, BroadcastTo, Tile, SpaceToDepth, DepthToSpace,
/// Split, SplitV or Unpack whose other inputs have bytes. Throws InvalidInput if they do not fit.
std::vector<View> viewsOf(const OpCall& call);

/// The dense tensor of this shape with its axes in another order.
View permutedView(const Shape& shape, std::span<const std::int64_t> permutation);

}  // namespace passlens::shapes
