#include "passes/quantize/Estimates.h"

#include "core/ir/Data.h"
#include "passes/graph/Dataflow.h"
#include "passes/quantize/Smoothing.h"
#include "passes/quantize/WeightUse.h"

namespace passlens::passes::quantize {
namespace {

/// A file has a float32 scale and an int64 zero point for each channel.
constexpr double kBytesPerScale = 12;

/// About what a tensor and the operator that writes it take in a file.
double overheadOf(const Object& tensor) { return 150.0 + static_cast<double>(tensor.name.size()); }

double storedBytes(const WeightUse& use) {
  const auto count = static_cast<double>(use.weights.values.count());
  if (use.format.type == ElementType::Int4) return count / 2 + 2 * count / kBlockSize;
  if (use.format.type != ElementType::Int8) return count * static_cast<double>(bytesOf(use.format.type));
  return count + kBytesPerScale * (use.format.hasOneScale ? 1 : static_cast<double>(use.weights.layer.outputs));
}

}  // namespace

Estimator::Estimator(const PassContext& context, const Remedies& remedies)
    : calibration_(calibrateStage(context)), remedies_(remedies), threads_(context.options.lowering.device.threads) {}

void Estimator::forEach(std::size_t count, const std::function<void(std::size_t)>& task) const {
  inParallel(count, threads_, task);
}

double Estimator::elementsOf(ModuleId module, ObjectId tensor) const {
  const TensorStatistics* seen = calibration_->ofTensor(module, tensor);
  return seen ? seen->elements : 0;
}

std::span<const Location> Estimator::sharersOf(const Location& instr) const {
  const auto found = calibration_->sharers.find(instr);
  return found == calibration_->sharers.end() ? std::span<const Location>() : *found->second;
}

double Estimator::conversionError(ModuleId module, ObjectId tensor, ElementType type) const {
  const TensorStatistics* seen = calibration_->ofTensor(module, tensor);
  if (!seen) return 1;
  if (!remedies_.chosenRanges) return seen->errorOn(Grid::forObserved(seen->range, type));
  return seen->errorOn(type == ElementType::Int8 ? seen->bestInt8Grid : Grid::forObserved(seen->bestInt16Range, type));
}

double Estimator::resultError(const Module& module, const Operation& operation, ElementType type) const {
  const Scaling scaling = scalingOf(operation.kind);
  double error = 0;
  for (const ObjectId result : operation.outputs) {
    const TensorStatistics* seen = calibration_->ofTensor(module.id(), result);
    if (!seen || scaling == Scaling::Copied || operation.kind == OpKind::Cast) continue;
    const TensorStatistics* input = calibration_->ofTensor(module.id(), operation.input(0));
    error += scaling == Scaling::Fixed               ? seen->errorOn(Grid::fixedFor(operation.kind, type))
             : scaling == Scaling::Averaged && input ? seen->errorOn(Grid::forObserved(input->range, type))
                                                     : conversionError(module.id(), result, type);
  }
  return error;
}

/// An operator that adds or moves a constant passes its error on as it is. Any other passes on the relative error.
double Estimator::constantError(const Module& module, const Operation& operation, double relativeError,
                                double meanSquare) const {
  const TensorStatistics* result =
      operation.outputs.empty() ? nullptr : calibration_->ofTensor(module.id(), operation.outputs[0]);
  if (!result) return relativeError;
  const Scaling scaling = scalingOf(operation.kind);
  const bool adds = operation.kind == OpKind::Add || operation.kind == OpKind::Sub || scaling == Scaling::Copied ||
                    scaling == Scaling::Merged;
  return relativeError * (adds ? meanSquare * result->sensitivity : result->influence());
}

std::optional<OperatorEstimate> Estimator::ofOperator(const Location& instr, Precision precision,
                                                      KernelSet kernels) const {
  const Module& module = calibration_->stage[instr.module];
  const InstrId id = instr.entity.as<Instr>();
  const Operation operation = matchOperation(module, id).value();
  if (obstacleToPrecision(module, id, operation, precision, kernels)) return std::nullopt;
  const std::optional<Layer> layer = layerOf(module, operation);
  const LayerStatistics* statistics = calibration_->ofLayer(instr);
  const ElementType type = activationType(precision);
  OperatorEstimate estimate;

  if (isStatic(precision)) {
    for (const std::vector<ObjectId>* objects : {&operation.inputs, &operation.outputs}) {
      for (const ObjectId object : *objects) {
        if (!object || module[object].type != ElementType::Float32 || isConstant(module, object)) continue;
        const TensorStatistics* seen = calibration_->ofTensor(module.id(), object);
        if (!seen || (operation.kind == OpKind::Cast && !castFits(seen->range, type))) return std::nullopt;
      }
    }
    estimate.error = resultError(module, operation, type);
    if (layer && layer->kind != Layer::Kind::Table) {
      const double ofBias =
          (type == ElementType::Int16 ? 4 : 0) + (needsOneScale(operation, precision, kernels) ? 0 : kBytesPerScale);
      estimate.weightBytes = ofBias * static_cast<double>(layer->outputs);
    }
    for (const ObjectId operand : layer ? std::vector<ObjectId>() : operation.inputs) {
      const std::optional<Tensor> values = operand ? floatConstant(module, operand) : std::nullopt;
      if (!values || values->count() < 2) continue;
      const double step = Grid::covering(ordinaryRangeOf(values->as<float>()), type).step;
      const double meanSquare = std::clamp<double>(quantize::elementsOf(*values).square().mean(), 1e-30, 1e30);
      estimate.error += constantError(module, operation, step * step / 12 / meanSquare, meanSquare);
    }
  }

  for (const std::size_t slot : weightSlots(module, operation)) {
    WeightUse use =
        weightUseOf(calibration_.get(), module, id, slot, precision, needsOneScale(operation, precision, kernels));
    if (isStatic(precision) && !layer) use.format.type = type;
    estimate.weightBytes += storedBytes(use);
    if (precision == Precision::Float32 || (isStatic(precision) && !layer)) continue;
    if (obstacleToStoring(use.weights.values, use.format.type)) return std::nullopt;
    if (!isStatic(precision) && precision != Precision::Int8Dynamic)
      estimate.weightBytes += overheadOf(module[operation.inputs[slot]]);
    if (remedies_.smoothing && layer) use.weights.smoothing = smoothingFactorsFor(*calibration_, instr, precision);
    if (use.weights.smoothing) {
      use.weights.values = smoothedWeights(use.weights.values, *use.weights.smoothing);
      estimate.weightBytes += 2 * overheadOf(module[operation.outputs[0]]) + 4.0 * static_cast<double>(layer->depth);
      estimate.isSmoothed = true;
    }
    const double error = roundingErrorOf(use.weights, use.format, remedies_.compensation);
    estimate.error += use.weights.statistics ? error
                                             : constantError(module, operation, error,
                                                             quantize::elementsOf(use.weights.values).square().mean());
    const bool roundsInput = precision == Precision::Int8Dynamic || precision == Precision::Int4;
    if (roundsInput && layer->kind != Layer::Kind::Table) {
      // Where no sample reached the layer, its input is taken to round as a normal distribution would.
      constexpr double kUsualRoundingError = 1e-4;
      estimate.error += statistics ? dynamicRoundingError(*statistics, use.weights.smoothing) : kUsualRoundingError;
    }
  }
  return std::isfinite(estimate.error) ? std::optional(estimate) : std::nullopt;
}

}  // namespace passlens::passes::quantize
