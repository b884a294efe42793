#include "runtime/backends/cpu/Tuners.h"

#include "core/formats/FileMapping.h"
#include "core/support/Error.h"
#include "runtime/backends/cpu/PackableWeights.h"

namespace passlens::runtime::cpu {
namespace {

Tuner* tunerOf(OpKind kind) {
  using enum OpKind;
  // clang-format off
  switch (kind) {
    case Conv2D: return tuneConvolution;
    case TransposeConv: case Convolution2DTransposeBias: return tuneTransposedConvolution;
    case FullyConnected: return tuneFullyConnected;
    case BatchMatMul: return tuneBatchMatMul;
    case EmbeddingLookup: return tuneEmbedding;
    case UnidirectionalSequenceLSTM: return tuneLstm;
    case DepthwiseConv2D: return tuneDepthwise;
    case AvgPool2D: case MaxPool2D: return tunePool;
    case Add: case BiasAdd: case Div: case Maximum: case Minimum: case Mul: case PReLU: case SquaredDifference: case Sub:
    case LogicalAnd: case LogicalOr:
      return tuneBinary;
    case Abs: case ELU: case Exp: case GELU: case HardSwish: case LeakyReLU: case Log: case Logistic: case Neg:
    case ReLU: case ReLU0To1: case ReLU6: case ReLUN1To1: case Rsqrt: case Sqrt: case Square: case Tanh:
      return tuneUnary;
    case Cast: case Dequantize: case Quantize: case Requantize: return tuneConversion;
    case Mean: case ReduceMax: case Sum: return tuneReduction;
    case ArgMax: return tuneArgMax;
    case ResizeBilinear: case ResizeNearestNeighbor: return tuneResize;
    case Softmax: return tuneSoftmax;
    case BroadcastTo: case DepthToSpace: case ReverseV2: case Slice: case SpaceToDepth: case StridedSlice: case Tile:
    case Transpose:
      return tuneView;
    case ExpandDims: case Reshape: case Squeeze: return tuneReshape;
    case Concatenation: return tuneConcatenation;
    case DynamicUpdateSlice: return tuneUpdateSlice;
    case Pad: case PadF: case PadV2: return tunePad;
    default: return nullptr;
  }
  // clang-format on
}

/// Whether the call has one result, and only dense tensors with something in them.
bool isOrdinary(const OpCall& call) {
  const auto isDense = [&](const TensorRef& tensor) {
    const bool mayHaveBlocks =
        (call.kind == OpKind::FullyConnected || call.kind == OpKind::EmbeddingLookup) && &tensor == &call.input(1);
    return !tensor || (tensor.count() > 0 && !tensor.sparsity && (!tensor.blocks || mayHaveBlocks));
  };
  return call.outputs.size() == 1 && call.output().count() > 0 && std::ranges::all_of(call.inputs, isDense);
}

/// Whether microkernels read the input where it lies, as opposed to weights that are packed and parameters.
bool isData(const OpCall& call, std::size_t slot) {
  const OpKind kind = call.kind;
  const bool isUnpackedBias = slot == 2 && call.input(1).blocks;
  if (kind == OpKind::Conv2D || kind == OpKind::FullyConnected)
    return slot == 0 || slot == kAddendSlot || isUnpackedBias;
  return tunerOf(kind) == tuneBinary || kind == OpKind::Concatenation ||
         slot == (kind == OpKind::TransposeConv ? 2 : 0);
}

}  // namespace

bool hasTuner(OpKind kind) { return tunerOf(kind) != nullptr; }

bool isElementwise(OpKind kind) {
  Tuner* const tuner = tunerOf(kind);
  return tuner == tuneUnary || tuner == tuneBinary || tuner == tuneConversion;
}

std::unique_ptr<TunedKernel> TunedKernel::make(const OpCall& call, Machine machine) {
  Tuner* tune = tunerOf(call.kind);
  if (!tune || !isOrdinary(call)) return nullptr;
  const std::optional<OpCall> packable = withPackableWeights(call, machine);
  std::optional<Routine> routine = tune(packable ? *packable : call, machine);
  if (!routine) return nullptr;
  auto kernel = std::make_unique<TunedKernel>(*std::move(routine), call, machine);
  if (packable) kernel->substitutes_[1] = packable->input(1).owner;
  return kernel;
}

TunedKernel::TunedKernel(Routine routine, const OpCall& call, Machine machine)
    : routine_(std::move(routine)),
      instructionSet_(machine.simd.name),
      substitutes_(call.inputs.size()),
      inputs_(call.inputs.size()) {
  // Microkernels read past the end of their data, for which constants have no slack unless they are mapped. Small
  // ones are copied all the same, since that also aligns them.
  constexpr std::size_t kLeastReadInPlace = 1 << 20;
  for (std::size_t slot = 0; slot < call.inputs.size(); ++slot) {
    const TensorRef& input = call.inputs[slot];
    if (machine.isTrial || !input.constant || !isData(call, slot)) continue;
    if (input.bytes.size() >= kLeastReadInPlace && isMapped(input.bytes)) continue;
    Buffer copy(input.bytes.size());
    std::ranges::copy(input.bytes, copy.data());
    substitutes_[slot] = std::move(copy).freeze();
  }
}

std::span<std::byte* const> TunedKernel::inputsOf(const OpCall& call) {
  for (std::size_t slot = 0; slot < inputs_.size(); ++slot)
    inputs_[slot] =
        substitutes_[slot].empty() ? addressOf(call.inputs[slot]) : const_cast<std::byte*>(substitutes_[slot].data());
  return inputs_;
}

void TunedKernel::run(const OpCall& call, RunContext& context) {
  const std::stop_token& stop = context.stopToken();
  routine_.run({inputsOf(call),
                call.outputs.front().bytes.data(),
                routine_.scratchBytes > 0 ? context.scratch().data() : nullptr,
                {&stop}});
  throwIfStopped(stop);
}

}  // namespace passlens::runtime::cpu
