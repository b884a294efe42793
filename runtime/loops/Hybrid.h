// Hybrid operators have float inputs and integer weights, and quantise their input as they run.
#pragma once

#include <cmath>

#include "runtime/loops/Basics.h"

namespace passlens::loops {

struct DynamicScale {
  float scale = 1;
  std::int32_t zeroPoint = 0;
};

/// A NaN gives `least`.
inline std::int8_t roundWithin(double value, double least) {
  return static_cast<std::int8_t>(std::round(std::min(std::max(least, value), 127.0)));
}

/// For values from `min` to `max`, a range that holds zero and more.
inline DynamicScale dynamicScale(float min, float max, bool asymmetric) {
  if (!asymmetric) return {std::max(-min, max) / 127, 0};
  // The zero point comes from the nearer end of the range, which matters when it falls between two steps.
  const double step = double{max - min} / 255;
  const double below = double{min} / step;
  const double above = double{max} / step;
  return {static_cast<float>(step), roundWithin(128 - below < 127 + above ? -128 - below : 127 - above, -128)};
}

/// Quantises one row or image to the range of its own values, and calls store(index, stored value, scale) for each.
template <class Store>
DynamicScale quantizeDynamically(const float* values, Index count, bool asymmetric, const Store& store) {
  float min = 0;
  float max = 0;
  for (Index i = 0; i < count; ++i) {
    min = std::min(min, values[i]);
    max = std::max(max, values[i]);
  }
  const DynamicScale result = min == max ? DynamicScale() : dynamicScale(min, max, asymmetric);
  const float inverse = asymmetric || min == max ? 1 / result.scale : 127 / std::max(-min, max);
  for (Index i = 0; i < count; ++i) {
    const float steps = static_cast<float>(result.zeroPoint) + std::round(values[i] * inverse);
    store(i, min == max ? std::int8_t{0} : roundWithin(double{steps}, asymmetric ? -128 : -127), result);
  }
  return result;
}

/// Gives the values that remain of the input once each run of it has been quantised.
inline void coarsen(Index count, Index run, bool asymmetric, const float* input, float* output) {
  for (Index first = 0; first < count; first += run) {
    quantizeDynamically(input + first, run, asymmetric, [&](Index i, std::int8_t stored, DynamicScale grid) {
      output[first + i] = static_cast<float>(stored - grid.zeroPoint) * grid.scale;
    });
  }
}

/// Weights of 8 or 4 bits, read as floats. Each run of them has the next scale, and the scales then start again.
template <int kBits>
struct ScaledWeights {
  const std::int8_t* stored;
  const float* scales;
  Index run, scaleCount;

  float operator[](Index at) const {
    const int value = kBits == 8 ? stored[at] : ((stored[at / 2] >> (at % 2 * 4) & 15) ^ 8) - 8;
    return scales[at / run % scaleCount] * static_cast<float>(value);
  }
};

}  // namespace passlens::loops
