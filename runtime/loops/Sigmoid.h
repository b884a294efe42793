// Logistic and Tanh on int16, by interpolation in one table.
#pragma once

#include <cstdlib>

#include "runtime/loops/FixedPoint.h"

namespace passlens::loops {

struct ShortSigmoid {
  const std::uint16_t* knots;  ///< The logistic function times 2^16, at 256 steps of 1 / 24.
  bool isTanh;
  std::int32_t zeroPoint;
  std::int32_t factor;  ///< With the shift, it gives the argument in units of 1 / 12288.
  int shift;
  OutputStage output;

  /// The result is in units of 2^-15.
  std::int32_t at(std::int32_t x) const {
    const int bits = isTanh ? 8 : 9;
    const std::int32_t knot = std::abs(x) >> bits;
    const std::int32_t beyond = std::abs(x) & ((1 << bits) - 1);
    const std::int32_t value = knot < 255 ? (knots[knot] << bits) + beyond * (knots[knot + 1] - knots[knot])
                               : isTanh   ? 65535 << 8
                                          : 32767 << 10;
    if (isTanh) return (x >= 0 ? value - (1 << 23) + 128 : (1 << 23) - value + 127) >> 8;
    return (x >= 0 ? value + 512 : (1 << 25) - value + 511) >> 10;
  }

  std::int32_t operator()(std::int64_t stored) const {
    const std::int64_t argument = ((stored - zeroPoint) * factor + (std::int64_t{1} << shift >> 1)) >> shift;
    return output(at(static_cast<std::int32_t>(std::clamp<std::int64_t>(argument, -INT32_MAX, INT32_MAX))));
  }
};

}  // namespace passlens::loops
