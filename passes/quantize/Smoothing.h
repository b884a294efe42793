// A dynamic product rounds each row of its input with one step, and so do its weights, so a few large channels make the
// rest coarse. Smoothing divides the input's channels by factors that the weights make up for, as in SmoothQuant.
#pragma once

#include "passes/quantize/Calibration.h"

namespace passlens::passes::quantize {

/// For a product of the calibrated stage, if it were given this precision. Products that read the same tensor get the
/// same factors. Nothing if they would gain too little to pay for a Mul.
const std::optional<Row>& smoothingFactorsFor(const Calibration& calibration, const Location& instr,
                                              Precision precision);

/// The weights times the factors.
Tensor smoothedWeights(const Tensor& weights, const Row& factors);

/// The error from rounding each row of a product's input to int8, after any smoothing.
double dynamicRoundingError(const LayerStatistics& statistics, const std::optional<Row>& factors);

/// The factors that an operator's input has been divided by since it was calibrated. Nothing if there are none.
std::optional<Row> smoothingSinceCalibration(const Calibration& calibration, const Module& module, InstrId instr);

}  // namespace passlens::passes::quantize
