#include <algorithm>

#include "core/ops/shapes/Axes.h"
#include "core/ops/shapes/Indexing.h"
#include "core/ops/shapes/OperandChecks.h"
#include "core/ops/shapes/ShapeRules.h"

namespace passlens::shapes {
namespace {

/// The shape of what index vectors pick from a tensor of shape `target`.
Shape pickedShape(const TensorRef& indices, const Shape& target) {
  requireMinRank(indices, 1, "the indices");
  require(indices.dim(-1) <= std::ssize(target), "index vectors of {} are too long for rank {}", indices.dim(-1),
          target.size());
  return joined(axesOf(indices.shape, 0, indices.rank() - 1), axesOf(target, indices.dim(-1)));
}

/// An attribute that lists different axes, none of them negative.
std::vector<int> axisList(const OpCall& call, std::string_view name, std::int64_t rank) {
  std::vector<int> axes;
  for (const std::int64_t axis : call.attributes.integers(name)) {
    require(axis >= 0 && axis < rank && std::ranges::count(axes, axis) == 0,
            "axis {} in {} is out of range or repeated", axis, name);
    axes.push_back(static_cast<int>(axis));
  }
  return axes;
}

/// Gives the axes that `skipped` leaves out the values of `partners` in turn, and the others -1.
std::vector<int> pairAxes(std::size_t rank, const std::vector<int>& skipped, const std::vector<int>& partners) {
  require(skipped.size() + partners.size() == rank, "the lists of axes do not add up to rank {}", rank);
  std::vector<int> paired(rank, -1);
  auto partner = partners.begin();
  for (std::size_t axis = 0; axis < rank; ++axis) {
    if (std::ranges::count(skipped, axis) == 0) paired[axis] = *partner++;
  }
  return paired;
}

}  // namespace

GatherAxes gatherAxesOf(const OpCall& call) {
  const TensorRef& data = call.input(0);
  const TensorRef& indices = call.input(1);
  const int axis = resolveAxis(call.attributes.integer("axis"), data.rank());
  std::int64_t batchAxes = call.attributes.integer("batch_dims");
  if (batchAxes < 0) batchAxes += indices.rank();
  require(batchAxes >= 0 && batchAxes <= axis && batchAxes <= indices.rank(),
          "batch_dims {} does not fit axis {} and indices of rank {}", batchAxes, axis, indices.rank());
  require(std::equal(data.shape.begin(), data.shape.begin() + batchAxes, indices.shape.begin()),
          "the data and the indices differ in their first {} extents", batchAxes);
  return {static_cast<int>(batchAxes), axis};
}

IndexedWindows indexedWindowsOf(const OpCall& call) {
  const bool gathers = call.kind == OpKind::StablehloGather;
  const TensorRef& operand = call.input(0);
  const TensorRef& indices = call.input(1);
  IndexedWindows windows;

  const std::int64_t vectorAxis = call.attributes.integer("index_vector_dim");
  require(vectorAxis >= 0 && vectorAxis <= indices.rank(), "index_vector_dim {} is out of range", vectorAxis);
  windows.vectorAxis = static_cast<int>(vectorAxis);
  windows.startAxes = axisList(call, gathers ? "start_index_map" : "scatter_dims_to_operand_dims", operand.rank());
  const std::int64_t vectorLength = vectorAxis < indices.rank() ? indices.shape[vectorAxis] : 1;
  require(std::ssize(windows.startAxes) == vectorLength, "index vectors of {} are mapped to {} axes", vectorLength,
          windows.startAxes.size());

  std::vector<int> batchAxes;
  for (int axis = 0; axis < indices.rank(); ++axis) {
    if (axis != vectorAxis) batchAxes.push_back(axis);
  }
  const std::vector<int> dropped =
      axisList(call, gathers ? "collapsed_slice_dims" : "inserted_window_dims", operand.rank());
  const std::size_t stackRank = batchAxes.size() + operand.rank() - dropped.size();
  const std::vector<int> windowAxes = axisList(call, gathers ? "offset_dims" : "update_window_dims", stackRank);
  windows.stackAxes = pairAxes(operand.rank(), dropped, windowAxes);
  windows.indexAxes = pairAxes(stackRank, windowAxes, batchAxes);

  if (gathers) {
    windows.window = boundedValues(call.attributes.integers("slice_sizes"), operand.rank(), "slice_sizes");
  } else {
    requireRank(call.input(2), static_cast<int>(stackRank), "the updates");
    for (const int axis : windows.stackAxes) windows.window.push_back(axis < 0 ? 1 : call.input(2).shape[axis]);
  }
  for (const int axis : windows.indexAxes) windows.stack.push_back(axis < 0 ? 0 : indices.shape[axis]);
  for (int axis = 0; axis < operand.rank(); ++axis) {
    const std::int64_t extent = windows.window[axis];
    const int stackAxis = windows.stackAxes[axis];
    require(extent >= 0 && extent <= operand.shape[axis] && (stackAxis >= 0 || extent == 1),
            "a window of {} does not fit axis {} of the operand", extent, axis);
    if (stackAxis >= 0) windows.stack[stackAxis] = extent;
  }
  return windows;
}

InferredShapes gather(const OpCall& call) {
  const Shape& data = call.input(0).shape;
  const auto [batchAxes, axis] = gatherAxesOf(call);
  return result(joined(joined(axesOf(data, 0, axis), axesOf(call.input(1).shape, batchAxes)), axesOf(data, axis + 1)));
}

InferredShapes gatherND(const OpCall& call) { return result(pickedShape(call.input(1), call.input(0).shape)); }

InferredShapes scatterND(const OpCall& call) {
  Shape shape = shapeValues(call.input(2));
  requireShape(call.input(1), pickedShape(call.input(0), shape), "the updates");
  return result(std::move(shape));
}

InferredShapes sparseToDense(const OpCall& call) {
  const TensorRef& indices = call.input(0);
  Shape shape = shapeValues(call.input(1));
  require(indices.rank() <= 2, "the indices have rank {}, but may have at most 2", indices.rank());
  const std::int64_t vectorLength = indices.rank() == 2 ? indices.dim(1) : 1;
  require(vectorLength == std::ssize(shape), "index vectors of {} do not fit rank {}", vectorLength, shape.size());
  if (call.input(2).rank() > 0) requireCount(call.input(2), indices.rank() > 0 ? indices.dim(0) : 1, "the values");
  requireCount(call.input(3), 1, "the default value");
  return result(std::move(shape));
}

InferredShapes oneHot(const OpCall& call) {
  requireCount(call.input(2), 1, "the on value");
  requireCount(call.input(3), 1, "the off value");
  Shape shape = call.input(0).shape;
  const int axis = resolveAxis(call.attributes.integer("axis"), call.input(0).rank() + 1);
  shape.insert(shape.begin() + axis, boundedValue(call.input(1), "the depth"));
  return result(std::move(shape));
}

InferredShapes embedding(const OpCall& call) {
  requireMinRank(call.input(1), 2, "the table");
  return result(joined(call.input(0).shape, axesOf(call.input(1).shape, 1)));
}

InferredShapes sparseEmbedding(const OpCall& call) {
  const TensorRef& ids = call.input(0);
  requireRank(ids, 1, "the ids");
  const Shape dense = shapeValues(call.input(2));
  require(!dense.empty(), "the dense shape is empty");
  requireShape(call.input(1), {ids.count(), std::ssize(dense)}, "the indices");
  requireShape(call.input(3), ids.shape, "the weights");
  requireMinRank(call.input(4), 2, "the table");
  return result(joined(axesOf(dense, 0, dense.size() - 1), axesOf(call.input(4).shape, 1)));
}

InferredShapes sortedLookup(const OpCall& call) {
  const TensorRef& queries = call.input(0);
  const TensorRef& values = call.input(2);
  requireRank(queries, 1, "the queries");
  requireMinRank(values, 1, "the values");
  requireShape(call.input(1), {values.dim(0)}, "the keys");
  return std::vector<Shape>{joined(queries.shape, axesOf(values.shape, 1)), queries.shape};
}

InferredShapes segments(const OpCall& call) {
  Shape shape = call.input(0).shape;
  requireMinRank(call.input(0), 1, "the data");
  const std::vector<std::int64_t> ids = boundedValues(call.input(1), shape[0], "the segment ids");
  require(std::ranges::is_sorted(ids) && (ids.empty() || ids[0] >= 0), "the segment ids are negative or not sorted");
  shape[0] = ids.empty() ? 0 : ids.back() + 1;
  return result(std::move(shape));
}

InferredShapes unsortedSegments(const OpCall& call) {
  const TensorRef& data = call.input(0);
  const TensorRef& ids = call.input(1);
  requireShape(ids, axesOf(data.shape, 0, ids.rank()), "the segment ids");
  return result(joined({boundedValue(call.input(2), "the segment count")}, axesOf(data.shape, ids.rank())));
}

InferredShapes stablehloGather(const OpCall& call) { return result(indexedWindowsOf(call).stack); }

InferredShapes stablehloScatter(const OpCall& call) {
  requireShape(call.input(2), indexedWindowsOf(call).stack, "the updates");
  return same(call);
}

}  // namespace passlens::shapes
