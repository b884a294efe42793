// Resampling of NHWC images.
#pragma once

#include <cmath>
#include <cstring>

#include "runtime/loops/Basics.h"

namespace passlens::loops {

/// The two input positions around an output position, and the weight of the second.
template <class T>
struct Sample {
  Index lower = 0, upper = 0;
  T weight = 0;
};

/// Maps output positions to input positions along one axis.
struct Sampler {
  static constexpr std::int64_t kOne = 1024;  ///< The unit of integer weights.

  Index inputs, outputs;
  bool alignsCorners, hasHalfPixels;

  Index ends() const { return alignsCorners && outputs > 1 ? 1 : 0; }
  float step() const { return static_cast<float>(inputs - ends()) / static_cast<float>(outputs - ends()); }
  template <class T>
  Index inside(T position) const {
    return std::clamp<Index>(static_cast<Index>(position), 0, inputs - 1);
  }

  Index nearest(Index i) const {
    const float position = (static_cast<float>(i) + (hasHalfPixels ? 0.5F : 0)) * step();
    return inside(alignsCorners ? std::round(position) : position);
  }

  Sample<float> linear(Index i) const {
    const float offset = hasHalfPixels ? 0.5F : 0;
    const float position = (static_cast<float>(i) + offset) * step() - offset;
    const Index lower = inside(position);
    return {lower, inside(std::ceil(position)), position - static_cast<float>(lower)};
  }

  Sample<std::int64_t> fixedLinear(Index i) const {
    const std::int64_t fixedStep = roundedQuotient((inputs - ends()) * kOne, outputs - ends());
    const std::int64_t position = i * fixedStep + (hasHalfPixels ? fixedStep / 2 - kOne / 2 : 0);
    const Index lower = inside(position / kOne);
    return {lower, inside((position + kOne - 1) / kOne), std::min(position - lower * kOne, kOne)};
  }
};

struct Resize {
  Index images;
  Sampler down, across;
  Index channels;
};

/// Elements have `size` bytes.
inline void resizeNearest(const Resize& resize, Index size, const void* input, void* output) {
  const Index pixelBytes = resize.channels * size;
  char* target = static_cast<char*>(output);
  for (Index row = 0; row < resize.images * resize.down.outputs; ++row) {
    const Index from = row / resize.down.outputs * resize.down.inputs + resize.down.nearest(row % resize.down.outputs);
    for (Index column = 0; column < resize.across.outputs; ++column, target += pixelBytes) {
      const Index pixel = from * resize.across.inputs + resize.across.nearest(column);
      std::memcpy(target, static_cast<const char*>(input) + pixel * pixelBytes, static_cast<std::size_t>(pixelBytes));
    }
  }
}

/// LiteRT interpolates uint8 in floats, which it then rounds, and other integers in fixed point.
enum class Blend { Float, RoundedFloat, FixedPoint };

template <Blend kBlend, class Stored>
void resizeBilinear(const Resize& resize, const Stored* input, Stored* output) {
  using T = std::conditional_t<kBlend == Blend::FixedPoint, std::int64_t, float>;
  constexpr T kOne = kBlend == Blend::FixedPoint ? Sampler::kOne : 1;
  const auto sample = [](const Sampler& sampler, Index i) {
    if constexpr (kBlend == Blend::FixedPoint) {
      return sampler.fixedLinear(i);
    } else {
      return sampler.linear(i);
    }
  };
  for (Index row = 0; row < resize.images * resize.down.outputs; ++row) {
    const Stored* image =
        input + row / resize.down.outputs * resize.down.inputs * resize.across.inputs * resize.channels;
    const Sample<T> y = sample(resize.down, row % resize.down.outputs);
    for (Index column = 0; column < resize.across.outputs; ++column) {
      const Sample<T> x = sample(resize.across, column);
      for (Index channel = 0; channel < resize.channels; ++channel) {
        const auto at = [&](Index i, Index j) {
          return static_cast<T>(image[(i * resize.across.inputs + j) * resize.channels + channel]);
        };
        T sum = at(y.lower, x.lower) * (kOne - y.weight) * (kOne - x.weight) +
                at(y.upper, x.lower) * y.weight * (kOne - x.weight) +
                at(y.lower, x.upper) * (kOne - y.weight) * x.weight + at(y.upper, x.upper) * y.weight * x.weight;
        if constexpr (kBlend == Blend::FixedPoint) sum = roundedQuotient(sum, kOne * kOne);
        if constexpr (kBlend == Blend::RoundedFloat) sum += 0.5F;
        *output++ = static_cast<Stored>(sum);
      }
    }
  }
}

}  // namespace passlens::loops
