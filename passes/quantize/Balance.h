// Dividing a channel of a tensor by a factor, and multiplying the weights that read it, changes no result. But it moves
// rounding error between the two, since each has one step for many channels. This finds the factors with the least.
#pragma once

#include "passes/quantize/Calculator.h"

namespace passlens::passes::quantize {

/// Values that are rounded, with a step for each row that follows the row's largest magnitude.
struct RoundedRows {
  Matrix magnitudes;        ///< With a column for each channel.
  Column rowWeights;        ///< Times the squared ratio of the step to the largest magnitude, over 12.
  Row channelWeights;       ///< The error of the outputs is that of an element, times both weights.
  bool areWeights = false;  ///< They are multiplied by the factors. Activations are divided.

  double errorWith(const Row& factors) const;
};

double errorWith(std::span<const RoundedRows> terms, const Row& factors);

/// Their geometric mean is 1.
Row balancingFactors(std::span<const RoundedRows> terms);

/// For `rowWeights`.
constexpr float roundingVariance(float stepsToPeak) { return 1 / (12 * stepsToPeak * stepsToPeak); }

}  // namespace passlens::passes::quantize
