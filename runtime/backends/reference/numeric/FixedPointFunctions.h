// The approximations on which quantised softmax, division and norms rest. Qn has n integer bits and 31 - n fraction
// bits. Their rounding errors are part of the numeric contract.
#pragma once

#include "runtime/quantization/FixedPoint.h"

namespace passlens::runtime::reference::numeric {

/// exp(x) in Q0, for x <= 0 in Q5.
std::int32_t fixedExp(std::int32_t x);

/// log(x) in Q5, for x >= 1 in Q12.
std::int32_t fixedLog(std::int32_t x);

/// 1 / x, for x > 0.
Multiplier fixedReciprocal(std::int32_t x);

/// 1 / sqrt(x). Anything below 1 counts as 1.
Multiplier fixedInverseRoot(std::int32_t x);

/// Of an argument in units of 1 / 12288, with a result in units of 2^-15.
std::int32_t fixedLogistic(std::int32_t x);
std::int32_t fixedTanh(std::int32_t x);

}  // namespace passlens::runtime::reference::numeric
