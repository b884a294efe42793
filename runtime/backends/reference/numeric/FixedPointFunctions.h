// The approximations on which quantised softmax, division and norms rest. Qn has n integer bits and 31 - n fraction
// bits. Their rounding errors are part of the numeric contract.
#pragma once

#include <array>

#include "runtime/loops/Reciprocals.h"
#include "runtime/quantization/FixedPoint.h"

namespace passlens::runtime::reference::numeric {

/// exp(x) in Q0, for x <= 0 in Q5.
std::int32_t fixedExp(std::int32_t x);

/// log(x) in Q5, for x >= 1 in Q12.
std::int32_t fixedLog(std::int32_t x);

using loops::fixedInverseRoot;
using loops::fixedReciprocal;

/// For a loops::ShortSigmoid.
const std::array<std::uint16_t, 256>& logisticKnots();

}  // namespace passlens::runtime::reference::numeric
