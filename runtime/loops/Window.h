// The sliding window that convolutions and pools share. Images are NHWC, and rows are counted through the whole batch.
#pragma once

#include "runtime/loops/Basics.h"

namespace passlens::loops {

/// The taps of a window that lie inside the input, along one axis, and where they lie.
struct Reach {
  Index count;
  Index tap, tapStep;
  Index position, positionStep;
};

struct WindowAxis {
  Index input, output;  ///< Extents.
  Index taps, stride, dilation, padding;

  Reach reachOf(Index at) const {
    const Index origin = at * stride - padding;
    const auto firstFrom = [&](Index position) {
      return std::clamp<Index>((position - origin + dilation - 1) / dilation, 0, taps);
    };
    const Index first = firstFrom(0);
    return {firstFrom(input) - first, first, 1, origin + first * dilation, dilation};
  }

  /// In a transposed convolution, input i and tap j add to the output i * stride + j - padding.
  Reach transposedReachOf(Index at) const {
    const Index shifted = at + padding;
    const Index first = shifted < taps ? 0 : (shifted - taps) / stride + 1;
    const Index end = shifted < 0 ? 0 : std::min(shifted / stride + 1, input);
    return {std::max<Index>(end - first, 0), shifted - first * stride, -stride, first, 1};
  }
};

/// The part of the input that one pixel of the output sees.
template <class T>
struct Patch {
  Rows<const T> input;
  Reach down, across;
  Index firstRowAt, rowStep;  ///< In elements, within the rows that are held.

  /// Calls visit(the start of the row, its tap) for each row.
  template <class Visit>
  void forEachRow(const Visit& visit) const {
    Index at = firstRowAt;
    for (Index i = 0; i < down.count; ++i) {
      visit(input.data + at, down.tap + i * down.tapStep);
      at += rowStep;
      if (at >= input.held * input.length) at -= input.held * input.length;
    }
  }
};

struct Window {
  WindowAxis down, across;
  Index inputChannels, outputChannels;
  bool isTransposed;

  /// Calls visit(the pixel, its tap) for each pixel of the patch.
  template <class T, class Visit>
  void forEachTap(const Patch<T>& patch, const Visit& visit) const {
    patch.forEachRow([&](const T* row, Index tapRow) {
      for (Index i = 0; i < patch.across.count; ++i) {
        visit(row + (patch.across.position + i * patch.across.positionStep) * inputChannels,
              tapRow * across.taps + patch.across.tap + i * patch.across.tapStep);
      }
    });
  }
};

/// Computes some columns of one row of the output, which starts at `output`. The layer has a `window`, and is called
/// with each patch, the place of its pixel, and the operands.
template <class Layer, class Input, class Output, class... Operands>
void slideColumns(const Layer& layer, Index row, Index first, Index end, Rows<const Input> input, Output* output,
                  const Operands&... operands) {
  const Window& window = layer.window;
  const auto reachOf = [&](const WindowAxis& axis, Index at) {
    return window.isTransposed ? axis.transposedReachOf(at) : axis.reachOf(at);
  };
  Patch<Input> patch{input, reachOf(window.down, row % window.down.output), {}, 0, 0};
  if (patch.down.count > 0) {
    patch.firstRowAt = (row / window.down.output * window.down.input + patch.down.position) % input.held * input.length;
    patch.rowStep = patch.down.positionStep % input.held * input.length;
  }
  for (Index column = first; column < end; ++column) {
    patch.across = reachOf(window.across, column);
    layer(patch, output + column * window.outputChannels, operands...);
  }
}

template <class Layer, class Input, class Output, class... Operands>
void slideRow(const Layer& layer, Index row, Rows<const Input> input, Output* output, const Operands&... operands) {
  slideColumns(layer, row, 0, layer.window.across.output, input, output, operands...);
}

/// Computes all the rows of the output.
template <class Layer, class Input, class Output, class... Operands>
void slide(const Layer& layer, Index rows, Rows<const Input> input, Output* output, const Operands&... operands) {
  const Index length = layer.window.across.output * layer.window.outputChannels;
  for (Index row = 0; row < rows; ++row) slideRow(layer, row, input, output + row * length, operands...);
}

}  // namespace passlens::loops
