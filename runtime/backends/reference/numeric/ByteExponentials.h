#pragma once

#include <array>
#include <cmath>

#include "core/ops/OpCall.h"
#include "core/support/Error.h"
#include "runtime/backends/reference/numeric/FixedPointFunctions.h"

namespace passlens::runtime::reference::numeric {

/// Of a Softmax or LogSoftmax.
inline float betaOf(const OpCall& call) { return call.kind == OpKind::Softmax ? call.attributes.real("beta") : 1; }

/// The exponentials of the differences between 8-bit values and their row's maximum.
class ByteExponentials {
public:
  explicit ByteExponentials(const OpCall& call) {
    const double factor = std::ldexp(double{betaOf(call)} * call.input(0).scale(), 26);
    require(factor >= 0, "beta and the input's scale must not be negative");
    toExponent_ = splitMultiplier(factor);
    for (int i = 0; i < 256 && counts(-i); ++i) table_[i] = fixedExp(exponent(-i));
  }

  /// Whether the exponent is at least -31.
  bool counts(std::int64_t difference) const { return -difference <= std::ldexp(31, 26 - toExponent_.exponent); }
  /// In Q5.
  std::int32_t exponent(std::int64_t difference) const { return rescale(difference, toExponent_); }
  /// In Q0.
  std::int32_t operator()(std::int64_t difference) const { return table_[-difference]; }

  /// In Q12.
  std::int32_t sum(std::span<const std::int64_t> differences) const {
    std::int64_t total = 0;
    for (const std::int64_t difference : differences) total += roundingShift((*this)(difference), 12);
    return static_cast<std::int32_t>(std::min<std::int64_t>(total, INT32_MAX));
  }

  /// Turns an exponential into its share of the sum, in units of 2^-bits.
  static Multiplier shareOf(std::int32_t sum, int bits) {
    const Multiplier inverse = fixedReciprocal(sum);
    return {inverse.mantissa, inverse.exponent + bits - 12};
  }

private:
  Multiplier toExponent_;
  std::array<std::int32_t, 256> table_{};
};

}  // namespace passlens::runtime::reference::numeric
