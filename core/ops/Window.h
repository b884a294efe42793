// The geometry of 2-D convolutions and pools, shared by shape rules, passes and kernels.
#pragma once

#include "core/ops/OpCall.h"

namespace passlens {

struct Window2D {
  std::int64_t height = 1, width = 1;
  bool operator==(const Window2D&) const = default;
};

struct Stride2D {
  std::int64_t vertical = 1, horizontal = 1;
  bool operator==(const Stride2D&) const = default;
};

struct Padding2D {
  std::int64_t top = 0, bottom = 0, left = 0, right = 0;
  bool operator==(const Padding2D&) const = default;
};

/// One axis of a sliding window.
struct AxisSweep {
  std::int64_t before = 0, after = 0;  ///< Padding.
  std::int64_t positions = 0;
};

/// SAME or VALID padding. Throws InvalidInput unless window, stride and dilation are positive.
AxisSweep sweepAxis(std::int64_t extent, std::int64_t window, std::int64_t stride, std::int64_t dilation, bool same);

struct Sweep2D {
  Window2D window;
  Stride2D stride;
  Stride2D dilation;
  Padding2D padding;
  std::int64_t outputHeight = 0, outputWidth = 0;
};

/// The attribute `pads` = [top, bottom, left, right] of PadF, and of a convolution or pool with `padding` = EXPLICIT.
Padding2D explicitPadding(const Attributes& attributes);

/// Of a Conv2D, DepthwiseConv2D or pool. Throws InvalidInput for ranks or attributes that make no sense.
Sweep2D sweepOf(const OpCall& call);

}  // namespace passlens
