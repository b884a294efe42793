// Which pixels lie under a sliding window.
#pragma once

#include "core/ops/Window.h"

namespace passlens::passes::quantize {

/// Calls visit(tap, pixel) for the taps of one window that lie inside the image. Both shapes are NHWC, and `position`
/// and `pixel` count through all their pixels.
template <class Visit>
void forEachTap(const Sweep2D& sweep, const Shape& positions, const Shape& image, std::int64_t position, Visit visit) {
  const std::int64_t top = position / positions[2] % positions[1] * sweep.stride.vertical - sweep.padding.top;
  const std::int64_t left = position % positions[2] * sweep.stride.horizontal - sweep.padding.left;
  const std::int64_t firstRow = position / (positions[1] * positions[2]) * image[1];
  for (std::int64_t down = 0; down < sweep.window.height; ++down) {
    const std::int64_t y = top + down * sweep.dilation.vertical;
    for (std::int64_t across = 0; across < sweep.window.width && y >= 0 && y < image[1]; ++across) {
      const std::int64_t x = left + across * sweep.dilation.horizontal;
      if (x >= 0 && x < image[2]) visit(down * sweep.window.width + across, (firstRow + y) * image[2] + x);
    }
  }
}

}  // namespace passlens::passes::quantize
