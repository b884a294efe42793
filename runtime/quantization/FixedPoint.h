// The integer rescaling that every back end must reproduce bit for bit. docs/numerics.md gives the formulas.
#pragma once

#include <algorithm>
#include <cstdint>

namespace passlens::runtime {

/// mantissa / 2^31 * 2^exponent, with an exponent from -31 to 30.
struct Multiplier {
  std::int32_t mantissa = 0;
  std::int32_t exponent = 0;

  /// The mantissa rounded to 15 fraction bits.
  std::int32_t shortMantissa() const { return mantissa < 0x7FFF0000 ? (mantissa + (1 << 15)) >> 16 : 0x7FFF; }
  bool operator==(const Multiplier&) const = default;
};

/// Throws InvalidInput unless the factor is finite, which it is not after dividing by a missing scale.
Multiplier splitMultiplier(double factor);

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
  return roundingShift(highProduct(x << std::max(factor.exponent, 0), factor.mantissa), std::max(-factor.exponent, 0));
}

/// x * factor for the 64-bit sums of int16 operators, rounded once and with the short mantissa.
inline std::int32_t rescaleWide(std::int64_t x, Multiplier factor) {
  const int bits = std::max(15 - factor.exponent, 1);
  const std::uint64_t product = static_cast<std::uint64_t>(x) * factor.shortMantissa();
  return static_cast<std::int32_t>(static_cast<std::int64_t>(product + (std::uint64_t{1} << (bits - 1))) >> bits);
}

}  // namespace passlens::runtime
