#include "runtime/quantization/DynamicRange.h"

#include <algorithm>
#include <cmath>

namespace passlens::runtime {
namespace {

/// A NaN gives `least`.
std::int8_t roundWithin(double value, double least) {
  return static_cast<std::int8_t>(std::round(std::min(std::max(least, value), 127.0)));
}

/// The zero point comes from the nearer end of the range, which matters when it falls between two steps.
DynamicScale spanning(float min, float max) {
  const double step = (max - min) / 255.0;
  const double zeroPoint = 128 - min / step < 127 + max / step ? -128 - min / step : 127 - max / step;
  return {static_cast<float>(step), roundWithin(zeroPoint, -128)};
}

}  // namespace

DynamicScale dynamicScale(float min, float max, bool asymmetric) {
  return asymmetric ? spanning(min, max) : DynamicScale{std::max(-min, max) / 127, 0};
}

DynamicScale quantizeDynamically(std::span<const float> values, bool asymmetric, std::int8_t* stored) {
  float min = 0;
  float max = 0;
  for (const float value : values) {
    min = std::min(min, value);
    max = std::max(max, value);
  }
  if (min == max) {
    std::fill_n(stored, values.size(), 0);
    return {};
  }

  const DynamicScale result = dynamicScale(min, max, asymmetric);
  const float inverse = asymmetric ? 1 / result.scale : 127 / std::max(-min, max);
  std::ranges::transform(values, stored, [&](float value) {
    return roundWithin(static_cast<float>(result.zeroPoint) + std::round(value * inverse), asymmetric ? -128 : -127);
  });
  return result;
}

}  // namespace passlens::runtime
