#include "passes/quantize/Layer.h"

#include "core/ir/Data.h"
#include "core/ops/OperatorTable.h"
#include "passes/graph/Dataflow.h"

namespace passlens::passes::quantize {
namespace {

/// A smaller constant would not repay the Dequantize that it needs.
constexpr std::int64_t kLeastNarrowedElements = 256;

bool isFloatWeight(const Module& module, ObjectId object) {
  return object && module[object].type == ElementType::Float32 && isPlainConstant(module, object);
}

std::optional<Layer> convolutionLayer(const Operation& operation, const Object& input, const Shape& filter) {
  if (filter.size() != 4 || input.rank() != 4 || input.shape[3] <= 0) return std::nullopt;
  const std::int64_t taps = filter[1] * filter[2];
  if (operation.kind == OpKind::DepthwiseConv2D) return Layer{Layer::Kind::Depthwise, filter[3], taps, input.shape[3]};
  if (operation.kind == OpKind::TransposeConv) return Layer{Layer::Kind::Transposed, filter[0], taps * filter[3]};
  const std::int64_t groups = input.shape[3] / filter[3];
  if (groups == 0 || filter[0] % groups != 0)
    return std::nullopt;  // Beside a dynamic extent, nothing has checked this.
  const bool isPointwise = taps == 1 && groups == 1 && operation.attributes.integer("stride_h") == 1 &&
                           operation.attributes.integer("stride_w") == 1 &&
                           operation.attributes.text("padding") != "EXPLICIT";
  return Layer{isPointwise ? Layer::Kind::Product : Layer::Kind::Convolution, filter[0], taps * filter[3], groups};
}

}  // namespace

ObjectId storedFormOf(const Module& module, ObjectId object) {
  const std::optional<Producer> found = object ? producerOf(module, object) : std::nullopt;
  const bool expands = found && found->operation.kind == OpKind::Dequantize;
  return expands && isConstant(module, found->operation.input(0)) ? found->operation.input(0) : ObjectId{};
}

std::optional<Layer> layerOf(const Module& module, const Operation& operation) {
  const OpKind kind = operation.kind;
  const bool convolves = kind == OpKind::Conv2D || kind == OpKind::DepthwiseConv2D || kind == OpKind::TransposeConv;
  if (!convolves && kind != OpKind::FullyConnected && kind != OpKind::EmbeddingLookup) return std::nullopt;
  const ObjectId weights = operation.input(kWeightSlot);
  if (!isFloatWeight(module, weights) && !storedFormOf(module, weights)) return std::nullopt;
  if (module[weights].count() <= 0 || module[operation.outputs[0]].type != ElementType::Float32) return std::nullopt;

  const Shape& shape = module[weights].shape;
  if (kind == OpKind::EmbeddingLookup)
    return shape.size() == 2 ? std::optional(Layer{Layer::Kind::Table, shape[0], shape[1]}) : std::nullopt;
  const Object& input = module[operation.input(kind == OpKind::TransposeConv ? 2 : 0)];
  const ObjectId bias = operation.input(*infoOf(kind).biasSlot());
  if (input.type != ElementType::Float32 || (bias && !floatConstant(module, bias))) return std::nullopt;
  if (convolves) return convolutionLayer(operation, input, shape);
  if (shape.size() != 2 || operation.attributes.text("weights_format") != "DEFAULT") return std::nullopt;
  return Layer{Layer::Kind::Product, shape[0], shape[1]};
}

std::vector<std::size_t> weightSlots(const Module& module, const Operation& operation) {
  std::vector<std::size_t> slots;
  const bool isLayer = layerOf(module, operation).has_value();
  for (std::size_t slot = 0; slot < operation.inputs.size(); ++slot) {
    const ObjectId operand = operation.inputs[slot];
    if (!isFloatWeight(module, operand)) continue;
    if (isLayer ? slot == kWeightSlot : module[operand].count() >= kLeastNarrowedElements) slots.push_back(slot);
  }
  return slots;
}

}  // namespace passlens::passes::quantize
