// What calibration knows of one layer: which errors of its weights matter, and how much.
//
// An error e in a row of weights moves that output by e . x. So it costs e H e', where H is the mean of x' x over the
// inputs, each weighted by the gradient at that place. For a table, the gradients of the rows take the inputs' part.
#pragma once

#include "passes/quantize/Calculator.h"
#include "passes/quantize/Gradients.h"
#include "passes/quantize/Layer.h"

namespace passlens::passes::quantize {

/// H for some neighbouring columns, as L D L'. They are rounded from the last to the first, and each takes up what it
/// can of the errors of those before it.
struct ErrorFeedback {
  std::vector<std::int64_t> columns;  ///< By rising variance.
  Matrix shares;                      ///< (k, j) is the share of column j's error that is added to column k, for j > k.
};

struct LayerStatistics {
  /// The error of the model's outputs for each output of the layer, per unit of e H e'.
  Column outputSensitivities;
  Row variances;          ///< The diagonal of H, less the squared mean: what remains once the bias is corrected.
  Row residualVariances;  ///< D: what remains once later columns have taken up the errors.
  std::vector<ErrorFeedback> feedback;

  /// Inputs of the layer, and their weights, which add up to 1.
  Matrix typicalInputs;
  Column typicalWeights;
  /// The error if each element of one of the input's channels is off by 1, counting only this reader.
  Row inputSensitivities;
  /// The error if the input is rounded to int8 by its range in each run, as a dynamic convolution does.
  double imageRoundingError = 0;
  /// Of the input's shape, or one row for a product.
  std::optional<Tensor> meanInput;
};

/// Gathers the statistics. One of these for each sample is added to one for all.
class LayerObservations {
public:
  /// Of one of so many samples. It keeps up to `mostRows` of the inputs, preferring those that matter.
  static LayerObservations of(const Layer& layer, const OpCall& call, const Tensor& ofResult,
                              const Gradients& ofOperands, std::size_t samples, std::int64_t mostRows);
  void add(LayerObservations sample);

  /// Errors are fed back within runs of up to so many columns. 0 leaves that out.
  LayerStatistics finish(const Layer& layer, std::int64_t feedbackColumns, Calculator& calculator) &&;

private:
  struct Part {
    Matrix rows;
    Column weights;
  };

  std::vector<Part> parts_;
  Row ofOutputs_, ofInputs_;  ///< Squared gradients, by channel.
  Row inputPowers_;           ///< By channel.
  double imageRoundingError_ = 0;
  double lookups_ = 0;
  std::optional<Tensor> inputSum_;
  double inputSumWeight_ = 0;
};

}  // namespace passlens::passes::quantize
