// The integer rescaling that every back end must reproduce bit for bit. docs/numerics.md gives the formulas.
#pragma once

#include "runtime/loops/FixedPoint.h"

namespace passlens::runtime {

using loops::AlignedInput;
using loops::Clamp;
using loops::highProduct;
using loops::Multiplier;
using loops::OutputStage;
using loops::rescale;
using loops::rescaleWide;
using loops::roundingShift;

/// Throws InvalidInput unless the factor is finite, which it is not after dividing by a missing scale.
Multiplier splitMultiplier(double factor);

}  // namespace passlens::runtime
