#include "passes/quantize/IntegerKernels.h"

#include <algorithm>
#include <cmath>

#include "core/ir/Data.h"
#include "core/ops/OperatorTable.h"
#include "core/support/Error.h"
#include "core/support/Parsing.h"
#include "core/support/Text.h"
#include "passes/fitting/OperatorSets.h"
#include "passes/graph/Dataflow.h"
#include "passes/quantize/Layer.h"

namespace passlens::passes::quantize {
namespace {

constexpr auto kKernelSetNames = std::to_array<std::string_view>({"litert", "litert-gpu", "micro", "ethos-u", "onert"});

/// The operators that a runtime has in int8 and int16, and those that it has in int8 alone. `spell-out-for-integers`
/// supplies what no kernel does: Square, and HardSwish, PReLU and SquaredDifference in int16.
struct IntegerOperators {
  KernelSet kernels;
  std::string_view both, int8Only;
};
constexpr auto kIntegerOperators = std::to_array<IntegerOperators>({
    {KernelSet::Litert,
     "Abs Add AvgPool2D BatchMatMul BatchToSpaceND BroadcastTo Cast Concatenation Conv2D DepthwiseConv2D Div Equal Exp "
     "ExpandDims FullyConnected GELU Gather GatherND GreaterEqual HardSwish LeakyReLU Less Log Logistic MaxPool2D "
     "Maximum Mean Minimum MirrorPad Mul NotEqual Pack Pad PadV2 PReLU ReLU ReLU6 ReduceMax ReduceMin Reshape "
     "ResizeBilinear "
     "ResizeNearestNeighbor ReverseV2 Rsqrt Select SelectV2 Shape Slice Softmax SpaceToBatchND Split SplitV Sqrt "
     "Square "
     "SquaredDifference Squeeze StridedSlice Sub Sum Tanh TopKV2 Transpose TransposeConv Unpack",
     "ArgMax ArgMin DepthToSpace ELU EmbeddingLookup Greater L2Normalization LessEqual LogSoftmax ReLU0To1 "
     "ReLUN1To1 SpaceToDepth Tile"},
    {KernelSet::Micro,
     "Abs Add AvgPool2D BatchMatMul BroadcastTo Cast Concatenation Conv2D DepthwiseConv2D ExpandDims FullyConnected "
     "HardSwish LeakyReLU Logistic MaxPool2D Maximum Mean Minimum Mul Pack Pad PadV2 PReLU ReLU ReLU6 Reshape "
     "ResizeNearestNeighbor Rsqrt SelectV2 Shape Slice Softmax Split SplitV Square SquaredDifference Squeeze "
     "StridedSlice Sub Sum Tanh Transpose TransposeConv Unpack",
     "ArgMax ArgMin BatchToSpaceND DepthToSpace ELU EmbeddingLookup Equal Gather GatherND Greater GreaterEqual "
     "L2Normalization Less LessEqual LogSoftmax MirrorPad NotEqual ReduceMax ReduceMin ResizeBilinear "
     "SpaceToBatchND SpaceToDepth"},
    // It has some, but its Quantize writes uint8 whatever the type of its result.
    {KernelSet::Onert, "", ""},
});

bool hasIntegerKernel(OpKind kind, ElementType type, KernelSet kernels) {
  // LiteRT's GPU accelerator computes in floats anyway, and what an Ethos-U lacks is left to TFLite Micro.
  const KernelSet listed = kernels == KernelSet::LitertGpu ? KernelSet::Litert
                           : kernels == KernelSet::EthosU  ? KernelSet::Micro
                                                           : kernels;
  const IntegerOperators& row = *std::ranges::find(kIntegerOperators, listed, &IntegerOperators::kernels);
  const auto lists = [&](std::string_view names) { return std::ranges::count(split(names, " "), nameOf(kind)) > 0; };
  // LiteRT refuses to divide by a stored 0, which in int8 stands for an ordinary value.
  if (kind == OpKind::Div && type == ElementType::Int8) return false;
  return lists(row.both) || (type == ElementType::Int8 && lists(row.int8Only));
}

bool isFloat32(const Module& module, ObjectId object) { return object && module[object].type == ElementType::Float32; }

std::optional<std::string> obstacleToIntegers(const Module& module, const Operation& operation, ElementType type,
                                              KernelSet kernels) {
  const OpKind kind = operation.kind;
  if (!hasIntegerKernel(kind, type, kernels))
    return fmt::format("{} has no {} {}", nameOf(kernels), nameOf(type), nameOf(kind));
  if (hasOtherActivation(operation)) return "its activation is not a clamp";
  const bool hasWeights = infoOf(kind).kernelSlot() || kind == OpKind::EmbeddingLookup;
  if (hasWeights && !layerOf(module, operation)) return "its weights or its bias are not plain float32 constants";
  if (kind == OpKind::Cast) {
    const Object& source = module[operation.input(0)];
    const bool isPlain = source.type == ElementType::Bool || (isInteger(source.type) && !source.isQuantized());
    if (!isPlain) return "it does not cast from plain integers";
  }
  for (const ObjectId result : operation.outputs) {
    if (isFloat32(module, result) && !ownsItsBag(module, result)) return "its result shares its bag with other views";
  }
  for (const ObjectId operand : operation.inputs) {
    if (!isFloat32(module, operand)) continue;
    if (!isSteady(module, operand)) return "it reads a variable";
    if (isConstant(module, operand) && !floatConstant(module, operand)) return "it reads a sparse constant";
  }
  return std::nullopt;
}

std::optional<std::string> obstacleToDynamic(const Module& module, const Operation& operation, Precision precision,
                                             KernelSet kernels) {
  const std::optional<Layer> layer = layerOf(module, operation);
  const bool isInt4 = precision == Precision::Int4;
  // LiteRT's own kernels for other convolutions are slower than XNNPACK's float ones.
  const bool hasKernel =
      layer &&
      (layer->kind == Layer::Kind::Product ||
       (isInt4 ? layer->kind == Layer::Kind::Table : layer->kind == Layer::Kind::Convolution && layer->groups == 1));
  const bool isOnertsKernel =
      kernels == KernelSet::Onert && !isInt4 && layer && layer->kind == Layer::Kind::Convolution;
  if (!hasKernel || (kernels != KernelSet::Litert && !isOnertsKernel))
    return fmt::format("{} has no {} form of it", nameOf(kernels), nameOf(precision));
  if (hasOtherActivation(operation)) return "its activation is not a clamp";
  if (isInt4 && layer->depth % kBlockSize != 0)
    return fmt::format("its rows of {} weights are not whole blocks of {}", layer->depth, kBlockSize);
  return std::nullopt;
}

}  // namespace

std::string_view nameOf(KernelSet kernels) { return kKernelSetNames[static_cast<std::size_t>(kernels)]; }

KernelSet kernelSetNamed(std::string_view name) {
  const auto* found = std::ranges::find(kKernelSetNames, name);
  if (found == kKernelSetNames.end()) {
    invalid("there is no target {} to quantise for; the choices are {}", quote(name),
            join(kKernelSetNames, ", ", [](std::string_view each) { return each; }));
  }
  return static_cast<KernelSet>(found - kKernelSetNames.begin());
}

bool expandsWeights(KernelSet kernels) { return kernels != KernelSet::Micro && kernels != KernelSet::EthosU; }

Scaling scalingOf(OpKind kind) {
  using enum OpKind;
  if (isAmong(kind, std::array{Logistic, Tanh, Softmax, LogSoftmax, L2Normalization, Cast})) return Scaling::Fixed;
  if (isAmong(kind, std::array{Concatenation, Pack, Maximum, Minimum, Select, SelectV2})) return Scaling::Merged;
  if (isAmong(kind, std::array{AvgPool2D, ResizeBilinear})) return Scaling::Averaged;
  constexpr std::array kPickers{
      Pad,          PadV2,        MaxPool2D,      ReduceMax,      ReduceMin,       TopKV2,
      DepthToSpace, SpaceToDepth, BatchToSpaceND, SpaceToBatchND, EmbeddingLookup, ResizeNearestNeighbor};
  return copiesElements(kind) || isAmong(kind, kPickers) || isAmong(kind, kComparisons) ? Scaling::Copied
                                                                                        : Scaling::Free;
}

bool computesFloats(const Module& module, const Operation& operation) {
  if (operation.kind == OpKind::Quantize || operation.kind == OpKind::Dequantize) return false;
  const auto holdsFloats = [&](ObjectId object) { return isFloat32(module, object); };
  return std::ranges::any_of(operation.inputs, holdsFloats) || std::ranges::any_of(operation.outputs, holdsFloats);
}

std::optional<std::string> obstacleToPrecision(const Module& module, InstrId instr, const Operation& operation,
                                               Precision precision, KernelSet kernels) {
  if (precision == Precision::Float32) return std::nullopt;
  if (!computesFloats(module, operation)) return "it is not float32";
  if (isStatic(precision)) {
    if (!isPure(module, instr)) return "it keeps state or calls a subgraph";
    return obstacleToIntegers(module, operation, activationType(precision), kernels);
  }
  if (infoOf(operation.kind).sideEffects) return "a custom or stateful operator may need its constants as they are";
  if (weightSlots(module, operation).empty()) return "it has no float32 weights";
  if (precision == Precision::Int8Dynamic || precision == Precision::Int4)
    return obstacleToDynamic(module, operation, precision, kernels);
  if (!expandsWeights(kernels) || (kernels == KernelSet::Onert && precision == Precision::Float16))
    return fmt::format("{} does not expand {} weights", nameOf(kernels), nameOf(weightType(precision)));
  return std::nullopt;
}

Precision nearestPrecision(const Module& module, InstrId instr, const Operation& operation, Precision wanted,
                           KernelSet kernels) {
  using enum Precision;
  const std::array substitutes = wanted == Int4    ? std::array{Int8Dynamic, Int8Weights}
                                 : wanted == Int8  ? std::array{Int16, Int8Weights}
                                 : wanted == Int16 ? std::array{Int8, Int8Weights}
                                                   : std::array{wanted == Int8Dynamic ? Int8Weights : Float32, Float32};
  for (const Precision precision : {wanted, substitutes[0], substitutes[1]}) {
    if (!obstacleToPrecision(module, instr, operation, precision, kernels)) return precision;
  }
  return Float32;
}

bool castFits(const Range& seen, ElementType type) { return 2 * seen.peak() <= static_cast<float>(rangeOf(type).max); }

bool needsOneScale(const Operation& operation, Precision precision, KernelSet kernels) {
  if (!isStatic(precision)) return kernels == KernelSet::Onert && precision == Precision::Int8Weights;
  return operation.kind == OpKind::EmbeddingLookup ||
         (operation.kind == OpKind::FullyConnected && kernels != KernelSet::Litert);
}

}  // namespace passlens::passes::quantize
