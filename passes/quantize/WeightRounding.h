// From float weights to integers and their scales.
#pragma once

#include "passes/quantize/LayerStatistics.h"

namespace passlens::passes::quantize {

struct WeightFormat {
  ElementType type = ElementType::Int8;  ///< Int4 has a scale for each block.
  bool hasOneScale = false;              ///< Otherwise int8 has one for each row.

  auto operator<=>(const WeightFormat&) const = default;
};

/// Weights, and what is known of the inputs that they meet.
struct WeightsInUse {
  Tensor values;
  Layer layer;                                  ///< Any constant can be seen as one, with `outputs` rows.
  const LayerStatistics* statistics = nullptr;  ///< Without them, all errors count alike.
  std::optional<Row> smoothing;                 ///< The statistics are of inputs that have since been divided by this.
};

struct RoundedWeights {
  Tensor values;                      ///< With its scales, unless those are in blocks.
  std::optional<Tensor> blockScales;  ///< float16.
};

/// The scales are those with the least error, which may clip a few weights. With `feedsBack`, each column takes up the
/// errors of those that were rounded before it, as in GPTQ.
RoundedWeights roundWeights(const WeightsInUse& weights, const WeightFormat& format, bool feedsBack,
                            Calculator& calculator);

/// The error that this would cause in the model's outputs. Without statistics, it is that of the weights themselves
/// over their energy. The format may also be float16.
double roundingErrorOf(const WeightsInUse& weights, const WeightFormat& format, bool feedsBack);

/// With a row for each output.
Matrix weightMatrixOf(const Tensor& values, const Layer& layer);

}  // namespace passlens::passes::quantize
