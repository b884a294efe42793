// Functions of one element, and the loop that applies them.
#pragma once

#include <cmath>

#include "runtime/loops/FixedPoint.h"

namespace passlens::loops {

/// The output may lie where the input does, if its elements are no larger.
template <class Function, class Input, class Output>
void map(const Function& function, Index count, const Input* input, Output* output) {
  for (Index i = 0; i < count; ++i) output[i] = static_cast<Output>(function(input[i]));
}

inline float absolute(float x) { return std::abs(x); }
inline float ceiling(float x) { return std::ceil(x); }
inline float cosine(float x) { return std::cos(x); }
inline float elu(float x) { return x < 0 ? std::expm1(x) : x; }
inline float exponential(float x) { return std::exp(x); }
inline float floored(float x) { return std::floor(x); }
inline float gelu(float x) { return 0.5F * x * std::erfc(x * -0.707106781F); }
inline float tanhGelu(float x) { return 0.5F * x * (1 + std::tanh(0.797884561F * (x + 0.044715F * x * x * x))); }
inline float hardSwish(float x) { return x * std::clamp(x + 3, 0.0F, 6.0F) / 6; }
inline float logarithm(float x) { return std::log(x); }
inline float logistic(float x) { return 1 / (1 + std::exp(-x)); }
inline float negative(float x) { return -x; }
inline float rounded(float x) { return std::nearbyint(x); }
inline float inverseRoot(float x) { return 1 / std::sqrt(x); }
inline float sine(float x) { return std::sin(x); }
inline float squareRoot(float x) { return std::sqrt(x); }
inline float square(float x) { return x * x; }
inline float hyperbolicTangent(float x) { return std::tanh(x); }

struct LeakyReLU {
  float slope;
  float operator()(float x) const { return x > 0 ? x : x * slope; }
};

/// Any function of a stored int8, uint8 or int16. The table is in the order of the bits, read as unsigned.
template <class T>
struct Table {
  const T* values;

  template <class Stored>
  T operator()(Stored x) const {
    return values[static_cast<std::make_unsigned_t<Stored>>(x)];
  }
};

/// A quantised function that is one straight line above zero, and another below.
struct Slopes {
  std::int32_t zeroPoint;
  Multiplier above, below;
  OutputStage output;

  std::int32_t operator()(std::int64_t stored) const {
    const auto x = static_cast<std::int32_t>(stored - zeroPoint);
    return output(rescale(x, x >= 0 ? above : below));
  }
};

struct Dequantizer {
  float scale, zeroPoint;

  template <class Stored>
  float operator()(Stored x) const {
    return scale * (static_cast<float>(x) - zeroPoint);
  }
};

struct Quantizer {
  float scale;
  double zeroPoint, min, max;

  /// In this order a NaN becomes the least value.
  double operator()(float x) const { return std::min(std::max(min, double{std::round(x / scale)} + zeroPoint), max); }
};

/// static_cast, but defined for every value. A float that no integer holds gives what x86-64 gives.
template <class To, class From>
To convert(From value) {
  if constexpr (std::is_floating_point_v<From> && std::is_integral_v<To>) {
    if (std::is_same_v<To, std::uint64_t> && value >= 0 && value < From{0x1p64}) return static_cast<To>(value);
    using Via = std::conditional_t<sizeof(To) < 4 || std::is_same_v<To, std::int32_t>, std::int32_t, std::int64_t>;
    constexpr Via kLeast = std::numeric_limits<Via>::min();
    return static_cast<To>(std::abs(value) < -static_cast<From>(kLeast) ? static_cast<Via>(value) : kLeast);
  } else {
    return static_cast<To>(value);
  }
}

}  // namespace passlens::loops
