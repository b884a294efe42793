// About how long a target takes for an operator. It is a count of work, not a measurement, so that the same inputs
// give the same file on any machine. The unit is one float multiply-accumulate.
#pragma once

#include "passes/quantize/IntegerKernels.h"

namespace passlens::engine::quantize {

struct Work {
  OpKind kind = OpKind::Unknown;
  double macs = 0;
  double inputElements = 0, outputElements = 0;  ///< Without constants.
  double weights = 0;                            ///< Those that it reads in a run.
};

double timeFor(const Work& work, passes::quantize::Precision precision, passes::quantize::KernelSet target);

/// For a Quantize, a Dequantize or another simple map of so many elements.
double timeToConvert(double elements, passes::quantize::KernelSet target);

}  // namespace passlens::engine::quantize
