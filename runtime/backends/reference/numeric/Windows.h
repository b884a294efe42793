// The loop that convolutions and pools share.
#pragma once

#include <functional>
#include <stop_token>

#include "core/ops/shapes/Sweeps.h"

namespace passlens::runtime::reference::numeric {

/// An element of a window that lies inside the image. Pixels count through the whole batch.
struct Tap {
  std::int64_t pixel = 0;
  std::int64_t index = 0;  ///< In the window, row-major.
};

using WindowVisitor = std::function<void(std::int64_t position, std::span<const Tap> taps)>;

/// The same sweep over images of depth 1.
shapes::Sweep3D withDepth(const Sweep2D& sweep);

/// Visits each pixel of `positions` with its window on `image`. Both shapes are NHWC or NDHWC.
void forEachWindow(const shapes::Sweep3D& sweep, const Shape& positions, const Shape& image,
                   const std::stop_token& stop, const WindowVisitor& visit);

}  // namespace passlens::runtime::reference::numeric
