#include "runtime/quantization/FixedPoint.h"

#include <cmath>

#include "core/support/Error.h"

namespace passlens::runtime {

Multiplier splitMultiplier(double factor) {
  require(std::isfinite(factor), "a quantisation scale is missing, zero or not finite");
  int exponent = 0;
  std::int64_t mantissa = std::llround(std::ldexp(std::frexp(factor, &exponent), 31));
  if (mantissa > INT32_MAX) {
    mantissa /= 2;
    ++exponent;
  }
  if (exponent < -31) return {};
  if (exponent > 30) return {factor < 0 ? -INT32_MAX : INT32_MAX, 30};
  return {static_cast<std::int32_t>(mantissa), exponent};
}

}  // namespace passlens::runtime
