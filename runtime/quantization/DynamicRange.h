// How hybrid operators, which have float inputs and integer weights, quantise their input as they run.
#pragma once

#include <cstdint>
#include <span>

namespace passlens::runtime {

struct DynamicScale {
  float scale = 1;
  std::int32_t zeroPoint = 0;
};

/// For values from `min` to `max`, a range that holds zero and more.
DynamicScale dynamicScale(float min, float max, bool asymmetric);

/// Quantises one row or image to the range of its own values. `stored` has room for as many.
DynamicScale quantizeDynamically(std::span<const float> values, bool asymmetric, std::int8_t* stored);

}  // namespace passlens::runtime
