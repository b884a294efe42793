#pragma once

#include <cmath>

#include "runtime/quantization/Parameters.h"

namespace passlens::runtime {

/// y = output(rescale((lhs(a) - rhs(b))^2, multiplier)).
inline AddParameters squaredDifferenceParameters(const OpCall& call) {
  const int leftShift = bitsOf(call.output().type) == 8 ? 7 : 0;
  const double common = 2.0 * std::max(call.input(0).scale(), call.input(1).scale());
  const auto align = [&](const TensorSpec& input) {
    return AlignedInput{checkedZeroPoint(input), leftShift, splitMultiplier(input.scale() / common)};
  };
  return {align(call.input(0)), align(call.input(1)),
          splitMultiplier(std::ldexp(common * common / call.output().scale(), -2 * leftShift)),
          outputStage(call.output(), call.activation)};
}

}  // namespace passlens::runtime
