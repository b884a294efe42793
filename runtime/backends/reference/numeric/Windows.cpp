#include "runtime/backends/reference/numeric/Windows.h"

#include <algorithm>

#include "core/support/Error.h"

namespace passlens::runtime::reference::numeric {
namespace {

using Extents = std::array<std::int64_t, 3>;

Extents extentsOf(const Shape& shape) { return {shape.size() == 5 ? shape[1] : 1, shape.end()[-3], shape.end()[-2]}; }

/// Along one axis: the window's elements from `first` up to `last` lie inside, element i at origin + i * dilation.
struct Reach {
  std::int64_t origin, first, last;
};

Reach reachOf(const shapes::Sweep3D& sweep, int axis, std::int64_t position, std::int64_t extent) {
  const std::int64_t origin = position * sweep.stride[axis] - sweep.before[axis];
  const auto firstAtOrAfter = [&](std::int64_t coordinate) {
    const std::int64_t steps = (coordinate - origin + sweep.dilation[axis] - 1) / sweep.dilation[axis];
    return std::clamp<std::int64_t>(steps, 0, sweep.window[axis]);
  };
  return {origin, firstAtOrAfter(0), firstAtOrAfter(extent)};
}

}  // namespace

shapes::Sweep3D withDepth(const Sweep2D& sweep) {
  return {.window = {1, sweep.window.height, sweep.window.width},
          .stride = {1, sweep.stride.vertical, sweep.stride.horizontal},
          .dilation = {1, sweep.dilation.vertical, sweep.dilation.horizontal},
          .before = {0, sweep.padding.top, sweep.padding.left},
          .output = {1, sweep.outputHeight, sweep.outputWidth}};
}

void forEachWindow(const shapes::Sweep3D& sweep, const Shape& positions, const Shape& image,
                   const std::stop_token& stop, const WindowVisitor& visit) {
  if (elementCount(positions) == 0) return;
  const Extents grid = extentsOf(positions);
  const Extents size = extentsOf(image);
  std::vector<Tap> taps;
  for (std::int64_t position = 0; position < positions[0] * grid[0] * grid[1] * grid[2]; ++position) {
    throwIfStopped(stop);
    const std::int64_t batch = position / grid[2] / grid[1] / grid[0];
    const Reach planes = reachOf(sweep, 0, position / grid[2] / grid[1] % grid[0], size[0]);
    const Reach rows = reachOf(sweep, 1, position / grid[2] % grid[1], size[1]);
    const Reach columns = reachOf(sweep, 2, position % grid[2], size[2]);
    taps.clear();
    for (std::int64_t d = planes.first; d < planes.last; ++d) {
      const std::int64_t plane = batch * size[0] + planes.origin + d * sweep.dilation[0];
      for (std::int64_t h = rows.first; h < rows.last; ++h) {
        const std::int64_t row = plane * size[1] + rows.origin + h * sweep.dilation[1];
        for (std::int64_t w = columns.first; w < columns.last; ++w) {
          taps.push_back({row * size[2] + columns.origin + w * sweep.dilation[2],
                          (d * sweep.window[1] + h) * sweep.window[2] + w});
        }
      }
    }
    visit(position, taps);
  }
}

}  // namespace passlens::runtime::reference::numeric
