#include "core/ops/shapes/Axes.h"

#include "core/support/Error.h"

namespace passlens::shapes {

int resolveAxis(std::int64_t axis, int rank) {
  require(axis >= -rank && axis < rank, "axis {} is out of range for rank {}", axis, rank);
  return static_cast<int>(axis < 0 ? axis + rank : axis);
}

Shape joined(Shape a, const Shape& b) {
  a.insert(a.end(), b.begin(), b.end());
  return a;
}

AxisSplit splitAt(const Shape& shape, int axis) {
  const std::span extents(shape);
  return {elementCount(extents.first(axis)), shape[axis], elementCount(extents.subspan(axis + 1))};
}

Shape broadcastShape(const Shape& a, const Shape& b) {
  const bool firstIsLonger = a.size() >= b.size();
  Shape shape = firstIsLonger ? a : b;
  auto extent = shape.end() - std::ssize(firstIsLonger ? b : a);
  for (const std::int64_t other : firstIsLonger ? b : a) {
    if (*extent == 1) {
      *extent = other;
    } else if (other != 1 && other != *extent) {
      invalid("the shapes {} and {} do not broadcast", shapeText(a), shapeText(b));
    }
    ++extent;
  }
  return shape;
}

std::vector<std::int64_t> broadcastStrides(const Shape& shape, const Shape& target) {
  std::vector<std::int64_t> strides(target.size(), 0);
  std::int64_t stride = 1;
  for (std::size_t back = 1; back <= shape.size() && back <= target.size(); ++back) {
    const std::int64_t extent = shape[shape.size() - back];
    if (extent != 1) strides[target.size() - back] = stride;
    stride *= extent;
  }
  return strides;
}

std::vector<bool> listedAxes(const OpCall& call) {
  const int rank = call.input(0).rank();
  std::vector<bool> listed(rank);
  if (rank == 0) return listed;
  for (const std::int64_t axis : call.input(1).integers()) listed[resolveAxis(axis, rank)] = true;
  return listed;
}

}  // namespace passlens::shapes
