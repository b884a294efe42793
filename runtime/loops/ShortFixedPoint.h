// The 16-bit approximations of integer LSTMs. Qn has n integer bits and 15 - n fraction bits. Their rounding errors are
// part of the numeric contract.
#pragma once

#include <cstdlib>

#include "runtime/loops/FixedPoint.h"

namespace passlens::loops {

using Short = std::int16_t;

constexpr Short kShortOne = INT16_MAX;
constexpr Short kOneInQ2 = 1 << 13;

/// Qm times Qn gives Q(m + n). They are never both -32768, so the result fits.
inline Short shortProduct(int a, int b) { return static_cast<Short>((a * b + (1 << 14)) >> 15); }

/// exp(x) in Q0, for x <= 0.
inline Short shortExponential(int x, int integerBits) {
  if (x == 0) return kShortOne;
  const int quarter = 1 << (13 - integerBits);
  if (x < -128 * quarter) return 0;

  // exp(-1/8), 1/3, and exp(-1/4), exp(-1/2), ... as far as they are not zero.
  constexpr Short kCentre = 28918;
  constexpr Short kThird = 10923;
  constexpr Short kFactors[]{25520, 19875, 12055, 4435, 600, 11, 0};

  // Split off whole quarters, and expand the rest around -1/8 up to the fourth power.
  const int rest = (x & (quarter - 1)) - quarter;
  const Short offset = shiftedLeft(rest, integerBits) + (1 << 12);
  const Short square = shortProduct(offset, offset);
  const Short cubeAndFourth = shortProduct(square, offset) + roundingShift(shortProduct(square, square), 2);
  const Short series = offset + roundingShift(shortProduct(cubeAndFourth, kThird) + square, 1);
  auto result = saturated<Short>(kCentre + shortProduct(kCentre, series));
  // Multiplying by one where a bit is clear saves a branch that cannot be predicted.
  for (int quarters = (rest - x) >> (13 - integerBits), bit = 0; quarters != 0; quarters >>= 1, ++bit)
    result = shortProduct(result, quarters & 1 ? kFactors[bit] : 1 << 15);
  return result;
}

/// 2 / (1 + x) in Q2 for x in [0, 1], by Newton's method from the line 48/17 - 32/17 * (1 + x) / 2.
inline Short twoOverOnePlus(Short x) {
  const Short mean = (x + kShortOne + 1) / 2;
  Short estimate = 23130 + shortProduct(mean, -15420);
  for (int step = 0; step < 3; ++step) {
    estimate += saturated<Short>(4 * shortProduct(estimate, kOneInQ2 - shortProduct(mean, estimate)));
  }
  return estimate;
}

/// From Q3 to Q0.
inline Short shortLogistic(Short x) {
  if (x == 0) return 1 << 14;
  const auto upper = saturated<Short>(2 * twoOverOnePlus(shortExponential(-std::abs(x), 3)));
  return x > 0 ? upper : kShortOne - upper;
}

/// From up to 6 integer bits to Q0.
inline Short shortTanh(Short x, int integerBits = 3) {
  if (x == 0) return 0;
  // One more integer bit doubles the argument.
  const auto size = saturated<Short>(4 * (twoOverOnePlus(shortExponential(-std::abs(x), integerBits + 1)) - kOneInQ2));
  return x > 0 ? size : -size;
}

}  // namespace passlens::loops
