// The integer rescaling that every back end must reproduce bit for bit.
#pragma once

#include "runtime/loops/Basics.h"

namespace passlens::loops {

/// mantissa / 2^31 * 2^exponent, with an exponent from -31 to 30.
struct Multiplier {
  std::int32_t mantissa = 0;
  std::int32_t exponent = 0;

  /// The mantissa rounded to 15 fraction bits.
  std::int32_t shortMantissa() const { return mantissa < 0x7FFF0000 ? (mantissa + (1 << 15)) >> 16 : 0x7FFF; }
  bool operator==(const Multiplier& other) const { return mantissa == other.mantissa && exponent == other.exponent; }
};

/// x * 2^bits, which wraps. Before C++20, a negative number may not be shifted.
constexpr std::int32_t shiftedLeft(std::int32_t x, int bits) {
  return static_cast<std::int32_t>(static_cast<std::uint32_t>(x) << bits);
}

/// a * b / 2^31, with ties rounded up.
constexpr std::int32_t highProduct(std::int32_t a, std::int32_t b) {
  return static_cast<std::int32_t>(std::min<std::int64_t>((std::int64_t{a} * b + (1 << 30)) >> 31, INT32_MAX));
}

/// x / 2^bits, with ties rounded away from zero. `bits` is from 0 to 62.
constexpr std::int32_t roundingShift(std::int32_t x, int bits) {
  return bits == 0 ? x : static_cast<std::int32_t>((x + (std::int64_t{1} << (bits - 1)) - (x < 0)) >> bits);
}

/// x * factor, rounded twice. A product beyond 32 bits wraps.
constexpr std::int32_t rescale(std::int32_t x, Multiplier factor) {
  return roundingShift(highProduct(shiftedLeft(x, std::max<int>(factor.exponent, 0)), factor.mantissa),
                       std::max<int>(-factor.exponent, 0));
}

/// x * factor for the 64-bit sums of int16 operators, rounded once and with the short mantissa.
inline std::int32_t rescaleWide(std::int64_t x, Multiplier factor) {
  const int bits = std::max<int>(15 - factor.exponent, 1);
  const std::uint64_t product = static_cast<std::uint64_t>(x) * factor.shortMantissa();
  return static_cast<std::int32_t>(static_cast<std::int64_t>(product + (std::uint64_t{1} << (bits - 1))) >> bits);
}

/// The last step of a quantised operator: add the zero point and clamp.
struct OutputStage {
  std::int32_t zeroPoint = 0;
  std::int32_t min = 0;
  std::int32_t max = 0;

  std::int32_t operator()(std::int32_t rescaled) const {
    return static_cast<std::int32_t>(std::clamp<std::int64_t>(std::int64_t{rescaled} + zeroPoint, min, max));
  }
};

/// One input of an addition or comparison, brought to a scale that it shares with the other.
struct AlignedInput {
  std::int32_t zeroPoint = 0;
  int leftShift = 0;
  Multiplier multiplier;

  std::int32_t operator()(std::int32_t stored) const {
    return rescale(shiftedLeft(stored - zeroPoint, leftShift), multiplier);
  }
};

/// A function on int16 values, as 512 straight pieces.
struct Interpolation {
  const std::int16_t* knots;  ///< 513 of them.

  std::int16_t operator()(std::int16_t stored) const {
    const int piece = 256 + (stored >> 7);
    const auto slope = static_cast<std::int16_t>(knots[piece + 1] - knots[piece]);
    return static_cast<std::int16_t>(knots[piece] + ((slope * (stored & 127) + 64) >> 7));
  }
};

}  // namespace passlens::loops
