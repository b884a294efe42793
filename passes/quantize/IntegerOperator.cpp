#include "passes/quantize/IntegerOperator.h"

#include "core/ir/Data.h"
#include "core/ir/Queries.h"
#include "core/tensor/TensorValues.h"
#include "passes/graph/Dataflow.h"
#include "passes/quantize/Conversions.h"
#include "passes/quantize/IntegerBias.h"
#include "passes/quantize/IntegerKernels.h"
#include "passes/quantize/Layer.h"

namespace passlens::passes::quantize {
namespace {

/// XNNPACK takes multipliers below 256.
constexpr float kMostMultiplier = 250;

class IntegerOperator {
public:
  IntegerOperator(Editor& editor, InstrId instr, Operation operation, ElementType type)
      : editor_(editor),
        module_(editor.module()),
        instr_(instr),
        operation_(std::move(operation)),
        type_(type),
        scaling_(scalingOf(operation_.kind)),
        layer_(layerOf(module_, operation_)) {}

  std::optional<std::string> make() {
    const std::vector<ObjectId> floatOperands = operation_.inputs;
    if (auto obstacle = findObstacle()) return obstacle;
    if (layer_) operation_.inputs[kWeightSlot] = storedFormOf(module_, operation_.input(kWeightSlot));
    const std::optional<Grid> shared = sharedGrid();
    for (std::size_t slot = 0; slot < operation_.inputs.size(); ++slot) {
      ObjectId& operand = operation_.inputs[slot];
      if (!holdsFloats(operand) || (layer_ && slot == layer_->biasSlot())) continue;
      const Grid grid = shared ? *shared : ownGridOf(operand);
      operand = isConstant(module_, operand) ? roundedConstant(operand, grid.specLike(module_[operand]))
                                             : convertedFor(editor_, instr_, operand, grid);
    }
    if (layer_ && operation_.input(layer_->biasSlot()) && !roundBias())
      return "its bias would overflow; `fit-scales-to-biases` prevents that";
    if (operation_.attributes.find("pot_scale_int16"))
      operation_.attributes = operation_.attributes.with("pot_scale_int16", false);
    if (operation_.kind == OpKind::Cast) dropCastOptions();
    writeResults(shared);
    for (const ObjectId operand : floatOperands) dropTwinIfUnread(editor_, operand);
    return std::nullopt;
  }

private:
  bool holdsFloats(ObjectId object) const { return object && module_[object].type == ElementType::Float32; }

  std::optional<std::string> findObstacle() const {
    const ObjectId stored = layer_ ? storedFormOf(module_, operation_.input(kWeightSlot)) : ObjectId();
    if (layer_ && !(stored && module_[stored].type == ElementType::Int8 && module_[stored].isQuantized()))
      return "its weights have not been rounded";
    for (const std::vector<ObjectId>* objects : {&operation_.inputs, &operation_.outputs}) {
      for (const ObjectId object : *objects) {
        if (!holdsFloats(object) || isConstant(module_, object) || storedFormOf(module_, object)) continue;
        if (!notedRange(module_[object]))
          return "a tensor has no range: `calibrate` must come first, and must reach it";
      }
    }
    if (operation_.kind == OpKind::Cast && !castFits(*notedRange(module_[operation_.outputs[0]]), type_))
      return "the integers that it casts are too large";
    return std::nullopt;
  }

  /// For an operand that need not share its scale.
  Grid ownGridOf(ObjectId operand) const {
    if (const std::optional<Tensor> values = floatConstant(module_, operand))
      return Grid::covering(ordinaryRangeOf(values->as<float>()), type_, operation_.kind == OpKind::BatchMatMul);
    const ObjectId integers = integerSourceOf(module_, operand);
    if (integers && module_[integers].type == type_) return Grid::of(module_[integers]);
    if (integers && type_ == ElementType::Int16) return Grid::covering(Grid::of(module_[integers]).range(), type_);
    return notedGrid(module_[operand], type_).value_or(Grid{type_});
  }

  /// A result that only goes on into a Concatenation or the like takes that one's grid, and so is rounded only once.
  Grid gridForResult(ObjectId result) const {
    Grid grid = *notedGrid(module_[result], type_);
    while (!otherNeed(module_, result) && hasReaders(module_, module_[result].bag)) {
      const std::optional<Operation> reader = matchOperation(module_, parent(module_, consumers(module_, result)[0]));
      if (!reader || activationType(assignedPrecision(*reader)) != type_ || !holdsFloats(reader->outputs[0])) break;
      const Scaling scaling = scalingOf(reader->kind);
      if (scaling != Scaling::Copied && scaling != Scaling::Merged) break;
      result = reader->outputs[0];
      if (scaling == Scaling::Merged) grid = notedGrid(module_[result], type_).value_or(grid);
    }
    return grid;
  }

  /// The grid that all operands and results must have, if there is one.
  std::optional<Grid> sharedGrid() const {
    if (scaling_ == Scaling::Merged) return gridForResult(operation_.outputs[0]);
    if (scaling_ != Scaling::Copied && scaling_ != Scaling::Averaged) return std::nullopt;
    if (layer_) return Grid::of(module_[operation_.input(kWeightSlot)]);
    std::vector<ObjectId> operands;
    std::ranges::copy_if(operation_.inputs, std::back_inserter(operands), [&](ObjectId id) { return holdsFloats(id); });
    if (holdsFloats(operation_.outputs[0])) {
      // The value that a PadV2 adds may lie outside its input's range.
      const bool adds = operation_.kind == OpKind::PadV2 && exceeds(operation_.outputs[0], operands[0]);
      return adds ? gridForResult(operation_.outputs[0]) : ownGridOf(operands[0]);
    }
    // A comparison.
    Range both;
    for (const ObjectId operand : operands) both = both.joinedWith(ownGridOf(operand).range());
    return Grid::covering(both, type_);
  }

  bool exceeds(ObjectId tensor, ObjectId other) const {
    const Range inner = notedRange(module_[other]).value_or(Range()).joinedWith({0, 0});
    const Range outer = *notedRange(module_[tensor]);
    return outer.low < inner.low || outer.high > inner.high;
  }

  ObjectId roundedConstant(ObjectId constant, const TensorSpec& spec) {
    const Object& old = module_[constant];
    return editor_.addConstant(fromRealValues(spec, realValues(floatConstant(module_, constant).value())), old.name,
                               old.kind, old.origins);
  }

  bool roundBias() {
    ObjectId& bias = operation_.inputs[layer_->biasSlot()];
    Quantization steps{module_[operation_.input(kWeightSlot)].quantization->scales};
    steps.zeroPoints.resize(steps.scales.size());
    for (float& scale : steps.scales) scale *= module_[operation_.input(layer_->inputSlot())].scale();
    const Tensor values = floatConstant(module_, bias).value();
    for (std::int64_t channel = 0; channel < values.count(); ++channel) {
      const float step = steps.scales[channel % steps.scales.size()];
      if (!(std::abs(values.as<float>()[channel]) <= step * mostBiasSteps(type_))) return false;
    }
    bias =
        roundedConstant(bias, {biasTypeFor(type_), {values.count()}, std::make_shared<Quantization>(std::move(steps))});
    if (type_ == ElementType::Int16 && operation_.attributes.find("quantized_bias_type"))
      operation_.attributes = operation_.attributes.with("quantized_bias_type", Symbol{"FLOAT32"});
    return true;
  }

  void dropCastOptions() {
    if (operation_.attributes.text("out_data_type") == "FLOAT32" &&
        operation_.attributes.text("in_data_type") != "FLOAT32")
      operation_.attributes =
          operation_.attributes.with("out_data_type", Symbol{type_ == ElementType::Int8 ? "INT8" : "INT16"});
  }

  /// With a finer step for its result, the kernel's fixed-point multiplier would be out of range.
  float leastResultStep() const {
    const auto stepOf = [&](std::size_t slot) { return module_[operation_.input(slot)].scale(); };
    const bool isWide = type_ == ElementType::Int16;
    if (layer_) {
      const float weights = std::ranges::max(module_[operation_.input(kWeightSlot)].quantization->scales);
      return stepOf(layer_->inputSlot()) * weights / (isWide ? 100 : kMostMultiplier);
    }
    switch (operation_.kind) {
      case OpKind::Add:
      case OpKind::Sub:
        return std::max(stepOf(0), stepOf(1)) / (isWide ? 16000 : kMostMultiplier);
      case OpKind::Mul:
      case OpKind::BatchMatMul:
        return stepOf(0) * stepOf(1) / (isWide ? 1 : kMostMultiplier);
      case OpKind::HardSwish:
        return stepOf(0) / 127;
      case OpKind::SquaredDifference:
        return std::pow(2 * std::max(stepOf(0), stepOf(1)), 2.0F) / 16000;
      default:
        return 0;
    }
  }

  void writeResults(const std::optional<Grid>& shared) {
    std::vector<std::pair<ObjectId, Grid>> inPlace;
    for (ObjectId& result : operation_.outputs) {
      if (!holdsFloats(result)) continue;
      Grid grid = shared                       ? *shared
                  : scaling_ == Scaling::Fixed ? Grid::fixedFor(operation_.kind, type_)
                                               : gridForResult(result);
      if (scaling_ == Scaling::Free) grid.step = std::max(grid.step, leastResultStep());
      if (!isOutput(module_, module_[result].bag)) {
        inPlace.emplace_back(result, grid);
        continue;
      }
      const ObjectId output = result;
      result = addTwin(editor_, output, grid.specLike(module_[output]));
      editor_.insertAfter(instr_, addConversion(editor_, result, output, module_[instr_].origins));
    }
    rewire(editor_, instr_, operation_);
    for (const auto& [result, grid] : inPlace) quantizeInPlace(editor_, result, grid, instr_);
  }

  Editor& editor_;
  const Module& module_;
  InstrId instr_;
  Operation operation_;
  ElementType type_;
  Scaling scaling_;
  std::optional<Layer> layer_;
};

}  // namespace

std::optional<std::string> makeIntegerOperator(Editor& editor, InstrId instr, Operation operation, ElementType type) {
  return IntegerOperator(editor, instr, std::move(operation), type).make();
}

}  // namespace passlens::passes::quantize
