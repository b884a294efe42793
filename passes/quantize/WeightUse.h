// How an operator's weights are to be stored, and which statistics speak for them.
#pragma once

#include "passes/quantize/Calibration.h"

namespace passlens::passes::quantize {

struct WeightUse {
  WeightsInUse weights;
  WeightFormat format;
};

/// For one of the operator's weightSlots(). Readers that share weights get the same statistics, so that they round them
/// alike. The calibration may be null.
WeightUse weightUseOf(const Calibration* calibration, const Module& module, InstrId instr, std::size_t slot,
                      Precision precision, bool oneScale);

/// Why the values cannot be stored in that type, or nothing if they can.
std::optional<std::string> obstacleToStoring(const Tensor& values, ElementType type);

}  // namespace passlens::passes::quantize
