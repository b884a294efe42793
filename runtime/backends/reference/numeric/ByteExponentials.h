#pragma once

#include <array>
#include <cmath>

#include "core/ops/OpCall.h"
#include "core/support/Error.h"
#include "runtime/backends/reference/numeric/FixedPointFunctions.h"
#include "runtime/loops/Softmax.h"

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

  /// It refers to this object.
  loops::ByteSoftmax softmaxInto(ElementType type) const {
    return {table_.data(), static_cast<int>(bitsOf(type)), static_cast<std::int32_t>(rangeOf(type).min),
            static_cast<std::int32_t>(rangeOf(type).max)};
  }

private:
  Multiplier toExponent_;
  std::array<std::int32_t, 256> table_{};
};

}  // namespace passlens::runtime::reference::numeric
