// Operators on quantised uint8 become operators on int8: 128 is taken off every stored value and zero point, which
// keeps the real values. Quantize operators at the edges keep the model's interface.
//
// Kernels for int8 demand weights with a zero point of 0, or ignore it. So weights whose zero point is not 128 must be
// rounded to new scales, which loses a little. Only the second of the two passes here does that.
#include <algorithm>
#include <cmath>

#include "core/ir/Data.h"
#include "core/ops/OperatorTable.h"
#include "core/support/Error.h"
#include "core/tensor/TensorValues.h"
#include "passes/Walks.h"
#include "passes/fitting/OperatorSets.h"
#include "passes/fitting/Retyping.h"
#include "passes/graph/Builder.h"

namespace passlens::passes {
namespace {

constexpr Retyping kToInt8{ElementType::UInt8, ElementType::Int8, OpKind::Quantize, -128};

constexpr auto kInt8Parameters = std::to_array<PassParameter>(
    {{"interface", PassParameter::Type::Flag, "false", "Also make the model's inputs and outputs int8."}});

/// Each has its weights in slot 1.
constexpr std::array kWeighted{OpKind::Conv2D, OpKind::DepthwiseConv2D, OpKind::TransposeConv, OpKind::FullyConnected};

ObjectId dataInputOf(const Operation& weighted) {
  return weighted.input(weighted.kind == OpKind::TransposeConv ? 2 : 0);
}

std::optional<std::string> obstacleToInt8(const Module& module, const Operation& operation) {
  using enum OpKind;
  const bool hasInt8Form = copiesElements(operation.kind) || isAmong(operation.kind, kWeighted) ||
                           isAmong(operation.kind, kComparisons) ||
                           isAmong(operation.kind, std::array{Add,
                                                              Sub,
                                                              Mul,
                                                              Maximum,
                                                              Minimum,
                                                              AvgPool2D,
                                                              MaxPool2D,
                                                              Mean,
                                                              Sum,
                                                              ReduceMax,
                                                              ReduceMin,
                                                              ArgMax,
                                                              ArgMin,
                                                              ReLU,
                                                              ReLU6,
                                                              ReLUN1To1,
                                                              LeakyReLU,
                                                              PReLU,
                                                              HardSwish,
                                                              Logistic,
                                                              Tanh,
                                                              Softmax,
                                                              L2Normalization,
                                                              Pad,
                                                              PadV2,
                                                              ResizeBilinear,
                                                              ResizeNearestNeighbor,
                                                              SpaceToDepth,
                                                              DepthToSpace,
                                                              SpaceToBatchND,
                                                              BatchToSpaceND,
                                                              Quantize,
                                                              Dequantize});
  if (!hasInt8Form) return fmt::format("there is no rule for a {} in int8", nameOf(operation.kind));
  for (const std::vector<ObjectId>* objects : {&operation.inputs, &operation.outputs}) {
    for (const ObjectId id : *objects) {
      if (id && module[id].type == ElementType::UInt8 && (!module[id].isQuantized() || module[id].isPerChannel()))
        return "a uint8 tensor does not have one scale and zero point";
    }
  }
  if (!isAmong(operation.kind, kWeighted)) return std::nullopt;
  const ObjectId bias = operation.input(*infoOf(operation.kind).biasSlot());
  const auto isUint8 = [&](ObjectId id) { return module[id].type == ElementType::UInt8; };
  if (!isUint8(dataInputOf(operation)) || !isUint8(operation.input(1)) || !isUint8(operation.outputs[0]) ||
      operation.outputs.size() > 1)
    return "it mixes uint8 with other types";
  if (!isConstant(module, operation.input(1)) || (bias && !isConstant(module, bias)))
    return "its weights or its bias are computed";
  return std::nullopt;
}

bool hasAsymmetricWeights(const Module& module, const Operation& operation) {
  return isAmong(operation.kind, kWeighted) && module[operation.input(1)].zeroPoint() != 128;
}

/// Gives the operation int8 weights with zero points of 0, and a bias for their scales. A channel whose weights lie
/// within 127 steps of the zero point keeps its scale, and so its exact values.
void makeWeightsSymmetric(Editor& editor, Operation& operation) {
  const Module& module = editor.module();
  const Object& old = module[operation.input(1)];
  const Tensor stored = constantValue(module, old).value();
  const int axis = operation.kind == OpKind::DepthwiseConv2D ? 3 : 0;
  // Not every runtime has a FullyConnected with a scale for each channel.
  const std::int64_t channels = operation.kind == OpKind::FullyConnected ? 1 : old.shape.at(axis);
  const std::int64_t stride = denseStrides(old.shape).at(axis);

  Quantization symmetric{std::vector(channels, old.scale()), Shape(channels, 0), axis};
  for (std::int64_t i = 0; i < stored.count(); ++i) {
    const auto steps = static_cast<float>(std::abs(stored.as<std::uint8_t>()[i] - old.zeroPoint()));
    float& scale = symmetric.scales[i / stride % channels];
    scale = std::max(scale, old.scale() * (steps / INT8_MAX));
  }
  const auto replace = [&](ObjectId& id, ElementType type, const Quantization& quantization,
                           std::span<const double> reals) {
    const Object& object = module[id];
    id = editor.addConstant(fromRealValues({type, object.shape, std::make_shared<Quantization>(quantization)}, reals),
                            object.name, object.kind, object.origins);
  };
  const std::size_t biasSlot = *infoOf(operation.kind).biasSlot();
  if (operation.input(biasSlot)) {
    // Kernels take a bias to have the scale of input times weights, whatever it states.
    const float inputScale = module[dataInputOf(operation)].scale();
    std::vector<double> reals;
    const Shape bias = constantIntegers(module, operation.input(biasSlot)).value();
    for (const std::int64_t each : bias) reals.push_back(static_cast<double>(each) * (inputScale * old.scale()));
    Quantization ofBias{symmetric.scales, symmetric.zeroPoints};
    for (float& scale : ofBias.scales) scale *= inputScale;
    replace(operation.inputs[biasSlot], ElementType::Int32, ofBias, reals);
  }
  replace(operation.inputs[1], ElementType::Int8, symmetric, realValues(stored));
}

/// An int8 Concatenation cannot change scales, as one of uint8 can, so a Quantize does that before it.
void requantizeConcatenated(Editor& editor, InstrId instr) {
  const Module& module = editor.module();
  Operation concatenation = matchOperation(module, instr).value();
  const Object& result = module[concatenation.outputs[0]];
  Builder builder(editor, instr);
  for (ObjectId& input : concatenation.inputs) {
    if (sameQuantization(module[input], result)) continue;
    input = builder.emitLike(concatenation.outputs[0], operationOf(OpKind::Quantize, {input}), module[input].shape);
  }
  builder.finish(concatenation);
}

class ToInt8 : public Pass {
public:
  using Pass::Pass;

  void run(PassContext& context) const override {
    const bool changesInterface = context.arguments.flag("interface");
    for (const Module& module : context.model().modules()) {
      // Converting only the other operators would leave Quantize operators all over a model that is still uint8.
      if (info().exactness != Exactness::Lossy && declineAsymmetricWeights(context, module)) continue;
      if (changesInterface) kToInt8.retypeInputs(context, module);
      forEachInstr(context, module, convert);
      if (changesInterface) kToInt8.retypeOutputs(context, module);
    }
  }

private:
  static bool declineAsymmetricWeights(PassContext& context, const Module& module) {
    bool found = false;
    forEachInstr(context, module, [&](const Site<Instr>& site) {
      const std::optional<Operation> operation = matchOneOf(site, kWeighted);
      if (!operation || obstacleToInt8(module, *operation) || !hasAsymmetricWeights(module, *operation)) return;
      site.decline(
          fmt::format("its weights have the zero point {}, and int8 needs them centred on 128; the lossy pass "
                      "requantize-to-int8 rounds them anew",
                      module[operation->input(1)].zeroPoint()));
      found = true;
    });
    return found;
  }

  static void convert(const Site<Instr>& site) {
    std::optional<Operation> operation = matchOperation(site.module, site.id);
    if (!operation || !kToInt8.concerns(site.module, *operation)) return;
    if (const auto obstacle = obstacleToInt8(site.module, *operation)) return site.decline(*obstacle);
    const bool requantizes = hasAsymmetricWeights(site.module, *operation);
    Change change = site.begin(requantizes ? "int8 needs weights with a zero point of 0"
                                           : "int8 holds the same values with zero points that are 128 lower");
    if (requantizes) makeWeightsSymmetric(change, *operation);
    kToInt8.apply(change, site.id, *operation);
    if (operation->kind == OpKind::Concatenation) requantizeConcatenated(change, site.id);
    change.commit();
  }
};

struct Uint8ToInt8 final : ToInt8 {
  Uint8ToInt8()
      : ToInt8({"uint8-to-int8",
                "Turns a uint8 model into an int8 one with the same real values, if its weights allow that.",
                Exactness::WithinRounding, kInt8Parameters}) {}
};

struct RequantizeToInt8 final : ToInt8 {
  RequantizeToInt8()
      : ToInt8({"requantize-to-int8",
                "Turns a uint8 model into an int8 one, and rounds its weights to symmetric scales.", Exactness::Lossy,
                kInt8Parameters}) {}
};

}  // namespace

const Pass& uint8ToInt8() { return instanceOf<Uint8ToInt8>(); }
const Pass& requantizeToInt8() { return instanceOf<RequantizeToInt8>(); }

}  // namespace passlens::passes
