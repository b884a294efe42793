// Axes, broadcasting and reduction, for shape rules, passes and kernels alike.
#pragma once

#include "core/ops/OpCall.h"

namespace passlens::shapes {

/// A negative axis counts from the end. Throws InvalidInput if there is no such axis.
int resolveAxis(std::int64_t axis, int rank);

/// The extents of the axes from `first` up to but not including `last`.
inline Shape axesOf(const Shape& shape, std::size_t first, std::size_t last = SIZE_MAX) {
  return {shape.begin() + first, last < shape.size() ? shape.begin() + last : shape.end()};
}

/// The extents of `a`, then those of `b`.
Shape joined(Shape a, const Shape& b);

/// A static shape seen as [outer, extent, inner] around one axis.
struct AxisSplit {
  std::int64_t outer = 1, extent = 1, inner = 1;
};
AxisSplit splitAt(const Shape& shape, int axis);

/// By NumPy's rule. Throws InvalidInput if the shapes do not fit.
Shape broadcastShape(const Shape& a, const Shape& b);

/// For each axis of `target`, the step through a dense tensor that broadcasts to it: 0 where it repeats.
std::vector<std::int64_t> broadcastStrides(const Shape& shape, const Shape& target);

/// For each axis of input 0, whether input 1 lists it. Axes may be negative or repeated, and a scalar ignores them.
std::vector<bool> listedAxes(const OpCall& call);

}  // namespace passlens::shapes
