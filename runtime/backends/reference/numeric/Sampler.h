// Where a resize takes each of its results from.
#pragma once

#include <algorithm>
#include <cmath>

#include "runtime/backends/reference/numeric/Elements.h"

namespace passlens::runtime::reference::numeric {

/// The two input positions around an output position, and the weight of the second.
template <class T>
struct Sample {
  std::int64_t lower = 0, upper = 0;
  T weight = 0;
};

/// Maps output positions to input positions along one axis.
class Sampler {
public:
  using Integer = std::int64_t;

  static constexpr Integer kOne = 1024;  ///< The unit of integer weights.

  Sampler(const OpCall& call, int axis)
      : alignsCorners_(call.attributes.flag("align_corners")),
        halfPixel_(call.attributes.flag("half_pixel_centers")),
        last_(call.input(0).dim(axis) - 1) {
    const Integer outputs = call.output().dim(axis);
    const int ends = alignsCorners_ && outputs > 1 ? 1 : 0;
    step_ = static_cast<float>(last_ + 1 - ends) / static_cast<float>(outputs - ends);
    fixedStep_ = roundedQuotient((last_ + 1 - ends) * kOne, outputs - ends);
  }

  Integer nearest(Integer i) const {
    const float position = (static_cast<float>(i) + (halfPixel_ ? 0.5F : 0)) * step_;
    return inside(static_cast<Integer>(alignsCorners_ ? std::round(position) : position));
  }

  Sample<float> linear(Integer i) const {
    const float offset = halfPixel_ ? 0.5F : 0;
    const float position = (static_cast<float>(i) + offset) * step_ - offset;
    const Integer lower = inside(static_cast<Integer>(position));
    return {lower, inside(static_cast<Integer>(std::ceil(position))), position - static_cast<float>(lower)};
  }

  Sample<Integer> fixedLinear(Integer i) const {
    const Integer position = i * fixedStep_ + (halfPixel_ ? fixedStep_ / 2 - kOne / 2 : 0);
    const Integer lower = inside(position / kOne);
    return {lower, inside((position + kOne - 1) / kOne), std::min(position - lower * kOne, kOne)};
  }

private:
  Integer inside(Integer position) const { return std::clamp<Integer>(position, 0, last_); }

  bool alignsCorners_;
  bool halfPixel_;
  Integer last_;
  float step_ = 0;
  Integer fixedStep_ = 0;
};

}  // namespace passlens::runtime::reference::numeric
