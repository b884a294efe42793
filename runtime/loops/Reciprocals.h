// The approximations on which quantised softmax, division and norms rest. Qn has n integer bits and 31 - n fraction
// bits. Their rounding errors are part of the numeric contract.
#pragma once

#include "runtime/loops/FixedPoint.h"

namespace passlens::loops {

constexpr std::int32_t fixed(double value, int integerBits = 0) {
  return static_cast<std::int32_t>(value * static_cast<double>(1U << (31 - integerBits)) + (value < 0 ? -0.5 : 0.5));
}

constexpr std::int32_t kRootOfHalf = fixed(0.70710678118654752);

inline std::int32_t saturatingShift(std::int32_t x, int bits) {
  return saturated<std::int32_t>(x * (std::int64_t{1} << bits));
}

inline int leadingZeros(std::int32_t x) { return x == 0 ? 32 : __builtin_clz(static_cast<unsigned>(x)); }

/// 1 / (1 + x) for x in [0, 1), both in Q0, by three steps of Newton's method.
inline std::int32_t reciprocalOfOnePlus(std::int32_t x) {
  const auto half = static_cast<std::int32_t>((std::int64_t{x} - INT32_MIN) / 2);
  std::int32_t estimate = fixed(48.0 / 17, 2) + highProduct(half, fixed(-32.0 / 17, 2));
  for (int step = 0; step < 3; ++step)
    estimate += saturatingShift(highProduct(estimate, fixed(1, 2) - highProduct(half, estimate)), 2);
  return saturatingShift(estimate, 1);
}

/// 1 / x, for x > 0.
inline Multiplier fixedReciprocal(std::int32_t x) {
  const int zeros = leadingZeros(x);
  return {reciprocalOfOnePlus(shiftedLeft(x, zeros) & INT32_MAX), zeros - 31};
}

/// 1 / sqrt(x). Anything below 1 counts as 1.
inline Multiplier fixedInverseRoot(std::int32_t x) {
  if (x <= 1) return {INT32_MAX, 0};
  // Scale by a power of 4 into [2^27, 2^29), then take five steps of Newton's method in Q3.
  const int pairs = (leadingZeros(x) - 1) / 2 - 1;
  const std::int32_t half = roundingShift((pairs < 0 ? x >> 2 : x << 2 * pairs) >> 1, 1);
  std::int32_t root = fixed(1, 3);
  for (int step = 0; step < 5; ++step) {
    const std::int32_t cube = saturatingShift(highProduct(highProduct(root, root), root), 6);
    root = saturatingShift(highProduct(fixed(1.5, 3), root) - highProduct(half, cube), 3);
  }
  return {shiftedLeft(highProduct(root, kRootOfHalf), std::max(pairs - 11, 0)), std::min(pairs - 11, 0)};
}

}  // namespace passlens::loops
