// Builds slices, transposes and broadcasts of any rank from operators of rank 4 or less.
//
// A tensor is only a list of elements here: each function is told the shape to read it in, and returns the right
// elements in the right order, in whatever shape its last operator gives them.
#pragma once

#include "core/ops/shapes/Views.h"
#include "passes/graph/Builder.h"
#include "passes/graph/Geometry.h"

namespace passlens::passes {

constexpr int kMostFittedRank = 4;

/// Why the tensors of an operation cannot be given other shapes.
std::optional<std::string> obstacleToReshaping(const Module& module, const Operation& operation);

/// An axis, and what an operator does along it. Neighbours that it treats alike can be merged into one.
struct RoleAxis {
  std::int64_t extent = 1;
  std::uint32_t role = 0;  ///< Axes of extent 1 and role 0 can be dropped.
};

/// Drops unit axes and merges neighbours, outermost first, until `rank` are left or no more can go. Too few are made
/// up with leading unit axes, because GPUs take the first axis for the batch and can do least with it.
std::vector<RoleAxis> mergedAxes(std::vector<RoleAxis> axes, int rank = kMostFittedRank);

/// A shape of rank 4 for an operator that works along one axis, and the place of that axis in it.
struct AxisFrame {
  Shape shape;
  std::int64_t axis = 0;

  /// The axis does not become the first, along which LiteRT's GPU accelerator pads wrongly.
  static AxisFrame around(const Shape& shape, std::int64_t axis);
  Shape withExtent(std::int64_t extent) const;
};

/// Takes `count` indices of one axis, `step` apart.
ObjectId emitSlice(Builder& builder, ObjectId source, const Shape& shape, std::int64_t axis, std::int64_t begin,
                   std::int64_t count, std::int64_t step = 1);

ObjectId emitTranspose(Builder& builder, ObjectId source, Shape shape, Permutation permutation);

/// Both shapes have the same rank.
ObjectId emitBroadcast(Builder& builder, ObjectId source, Shape from, const Shape& to);

/// Any view of an operator that selectsWithStrides().
ObjectId emitView(Builder& builder, ObjectId source, const shapes::View& view);

/// The shape with leading unit axes, as broadcasting reads it.
Shape paddedToRank(Shape shape, std::size_t rank);

}  // namespace passlens::passes
