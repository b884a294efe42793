// The geometry of the sliding windows that Window.h does not cover. All throw InvalidInput for nonsense.
#pragma once

#include <array>

#include "core/ops/Window.h"

namespace passlens::shapes {

/// Of a TransposeConv or Convolution2DTransposeBias. Input position i and tap j add to output position
/// i * stride + j - padding, which may lie outside the output.
Sweep2D transposedSweepOf(const OpCall& call);

/// Depth, height and width of a Conv3D or Conv3DTranspose. The latter's window slides over its output.
struct Sweep3D {
  std::array<std::int64_t, 3> window, stride, dilation, before, output;
};
Sweep3D sweep3DOf(const OpCall& call);

/// Of a MaxPoolingWithArgmax2D or MaxUnpooling2D. The latter's window slides over its output.
struct MediaPipePool {
  Sweep2D sweep;
  Activation activation = Activation::None;
};
MediaPipePool mediaPipePoolOf(const OpCall& call);

/// How one axis is spread out and padded. Negative padding crops.
struct AxisPadding {
  std::int64_t before = 0, after = 0;
  std::int64_t step = 1;  ///< From one element of the input to the next.

  std::int64_t paddedExtent(std::int64_t extent) const;
};
/// One for each axis of the input of a Pad, PadV2, PadF, MirrorPad, SpaceToBatchND, Dilate, StablehloPad or
/// StablehloReduceWindow.
std::vector<AxisPadding> paddingsOf(const OpCall& call);

/// One axis of a ReduceWindow or StablehloReduceWindow.
struct WindowAxis {
  AxisPadding padding;
  std::int64_t window = 1, stride = 1, dilation = 1, positions = 0;
};
std::vector<WindowAxis> windowAxesOf(const OpCall& call);

}  // namespace passlens::shapes
