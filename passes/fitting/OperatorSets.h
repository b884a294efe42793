// The kinds of operator that several passes of this folder treat alike.
#pragma once

#include <algorithm>
#include <array>
#include <span>

#include "core/ops/OpKind.h"

namespace passlens::passes {

inline bool isAmong(OpKind kind, std::span<const OpKind> kinds) { return std::ranges::count(kinds, kind) > 0; }

inline constexpr std::array kComparisons{OpKind::Equal,     OpKind::NotEqual, OpKind::Less,
                                         OpKind::LessEqual, OpKind::Greater,  OpKind::GreaterEqual};

/// Whether it works element by element on several operands, which it broadcasts against each other.
inline bool broadcastsOperands(OpKind kind) {
  using enum OpKind;
  return isAmong(kind, kComparisons) ||
         isAmong(kind, std::array{Add, Sub, Mul, Div, Maximum, Minimum, Pow, SquaredDifference, FloorDiv, FloorMod,
                                  LogicalAnd, LogicalOr, SelectV2});
}

/// Whether each of its results is a strided selection from one input, as shapes::viewsOf() describes it.
inline bool selectsWithStrides(OpKind kind) {
  using enum OpKind;
  return isAmong(kind, std::array{Slice, StridedSlice, Transpose, ReverseV2, BroadcastTo, Tile, Split, SplitV, Unpack});
}

/// Whether every element of its results is a copy of an element of an operand.
inline bool copiesElements(OpKind kind) {
  using enum OpKind;
  return selectsWithStrides(kind) || isAmong(kind, std::array{Reshape, Squeeze, ExpandDims, Concatenation, Pack, Gather,
                                                              GatherND, MirrorPad, Select, SelectV2});
}

}  // namespace passlens::passes
