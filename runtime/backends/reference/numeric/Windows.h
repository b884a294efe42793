// The ways in which the reference kernels slide a window.
#pragma once

#include <functional>
#include <stop_token>

#include "core/ops/shapes/Sweeps.h"
#include "core/support/Error.h"
#include "runtime/backends/reference/LoopParameters.h"

namespace passlens::runtime::reference::numeric {

/// Gives the layer each pixel in turn, so that it can be stopped between them.
template <class Layer, class Input, class Output, class... Operands>
void slide(const Layer& layer, std::int64_t images, const std::stop_token& stop, const Input* input, Output* output,
           const Operands&... operands) {
  const loops::Window& window = layer.window;
  const loops::Rows<const Input> rows{input, window.across.input * window.inputChannels,
                                      std::max<std::int64_t>(images * window.down.input, 1)};
  for (std::int64_t row = 0; row < images * window.down.output; ++row) {
    for (std::int64_t column = 0; column < window.across.output; ++column) {
      throwIfStopped(stop);
      loops::slideColumns(layer, row, column, column + 1, rows,
                          output + row * window.across.output * window.outputChannels, operands...);
    }
  }
}

// The rest is for windows in three dimensions, and for pools that tell or take positions.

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
