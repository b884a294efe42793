#include "passes/quantize/WeightUse.h"

#include "passes/fitting/Float16.h"
#include "passes/graph/Dataflow.h"
#include "passes/quantize/Smoothing.h"

namespace passlens::passes::quantize {
namespace {

/// In shorter rows, the scales would take more room than they are worth.
constexpr std::int64_t kLeastScaledRow = 64;

/// A product knows more of the weights that it shares with a table than the table does.
const LayerStatistics* statisticsFor(const Calibration& calibration, const Location& instr, const Layer& layer) {
  const auto shared = calibration.sharers.find(instr);
  const LayerStatistics* found = nullptr;
  for (const Location& reader : shared == calibration.sharers.end() ? std::vector{instr} : *shared->second) {
    const LayerStatistics* each = calibration.ofLayer(reader);
    if (!each || each->variances.size() != layer.depth || each->outputSensitivities.size() != layer.outputs) continue;
    if (each->meanInput) return each;
    if (!found) found = each;
  }
  return found;
}

}  // namespace

WeightUse weightUseOf(const Calibration* calibration, const Module& module, InstrId instr, std::size_t slot,
                      Precision precision, bool oneScale) {
  const Operation operation = matchOperation(module, instr).value();
  WeightUse use{WeightsInUse{floatConstant(module, operation.inputs[slot]).value()}, {weightType(precision), oneScale}};
  const Tensor& values = use.weights.values;
  if (const std::optional<Layer> layer = layerOf(module, operation)) {
    use.weights.layer = *layer;
    if (!calibration) return use;
    use.weights.statistics = statisticsFor(*calibration, {module.id(), instr}, *layer);
    use.weights.smoothing = smoothingSinceCalibration(*calibration, module, instr);
    return use;
  }
  use.format.hasOneScale = oneScale || values.rank() < 2 || values.count() / values.shape[0] < kLeastScaledRow;
  const std::int64_t rows = use.format.hasOneScale ? 1 : values.shape[0];
  use.weights.layer = {.outputs = rows, .depth = values.count() / rows};
  return use;
}

std::optional<std::string> obstacleToStoring(const Tensor& values, ElementType type) {
  const float peak = elementsOf(values).abs().maxCoeff();
  if (!(peak < kHugeValue) || std::isnan(elementsOf(values).sum()))
    return "a value is not finite, or stands for infinity";
  if (type != ElementType::Int8 && peak > kGreatestFloat16) return "a value is too large for float16";
  return std::nullopt;
}

}  // namespace passlens::passes::quantize
