#include "runtime/cpu/CpuBackend.h"

#include "runtime/cpu/InstructionSets.h"
#include "runtime/cpu/Routine.h"
#include "runtime/reference/KernelTable.h"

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
    case UnidirectionalSequenceLSTM: return tuneLstm;
    case DepthwiseConv2D: return tuneDepthwise;
    case AvgPool2D: case MaxPool2D: return tunePool;
    case Add: case BiasAdd: case Div: case Maximum: case Minimum: case Mul: case PReLU: case SquaredDifference: case Sub:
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
    case Pad: case PadF: case PadV2: return tunePad;
    default: return nullptr;
  }
  // clang-format on
}

/// Whether the call has one result, and only dense tensors with something in them.
bool isOrdinary(const OpCall& call) {
  const auto isDense = [](const TensorRef& tensor) {
    return !tensor || (tensor.count() > 0 && !tensor.sparsity && !tensor.blocks);
  };
  return call.outputs.size() == 1 && call.output().count() > 0 && std::ranges::all_of(call.inputs, isDense);
}

/// As opposed to weights and parameters.
bool isData(OpKind kind, std::size_t slot) {
  return tunerOf(kind) == tuneBinary || kind == OpKind::Concatenation ||
         slot == (kind == OpKind::TransposeConv ? 2 : 0);
}

class TunedKernel final : public Kernel {
public:
  TunedKernel(Routine routine, const OpCall& call, std::string_view instructionSet)
      : routine_(std::move(routine)),
        instructionSet_(instructionSet),
        copies_(call.inputs.size()),
        inputs_(call.inputs.size()) {
    // Microkernels read past the end of their data, for which constants have no slack.
    for (std::size_t slot = 0; slot < call.inputs.size(); ++slot) {
      const TensorRef& input = call.inputs[slot];
      if (!input.constant || !isData(call.kind, slot)) continue;
      copies_[slot] = Buffer(input.bytes.size());
      std::ranges::copy(input.bytes, copies_[slot].data());
    }
  }

  void run(const OpCall& call, RunContext& context) override {
    for (std::size_t slot = 0; slot < inputs_.size(); ++slot) {
      inputs_[slot] = copies_[slot].data() ? copies_[slot].data() : addressOf(call.inputs[slot]);
    }
    routine_.run(
        {inputs_, call.outputs.front().bytes.data(), routine_.scratchBytes > 0 ? context.scratch().data() : nullptr});
  }

  std::size_t scratchBytes() const override { return routine_.scratchBytes; }
  std::string description() const override { return routine_.description + ", " + std::string(instructionSet_); }

private:
  Routine routine_;
  std::string_view instructionSet_;
  std::vector<Buffer> copies_;
  std::vector<std::byte*> inputs_;
};

class CpuBackend final : public Backend {
public:
  CpuBackend(const BackendOptions& options, const Microkernels& simd) : simd_(&simd), pool_(options.threads) {}

  std::optional<std::string> decline(const OpCall& call) const override { return reference_->decline(call); }

  std::unique_ptr<Kernel> prepare(const OpCall& call) override {
    if (Tuner* tune = tunerOf(call.kind); tune && isOrdinary(call) && !decline(call)) {
      if (std::optional<Routine> routine = tune(call, {*simd_, pool_})) {
        return std::make_unique<TunedKernel>(std::move(*routine), call, simd_->name);
      }
    }
    return reference_->prepare(call);
  }

private:
  const Microkernels* simd_;
  ThreadPool pool_;
  std::unique_ptr<Backend> reference_ = reference::makeTableBackend(reference::referenceKernels());
};

}  // namespace

std::unique_ptr<Backend> makeCpuBackend(const BackendOptions& options) {
  return makeCpuBackend(options, defaultInstructionSet());
}

std::unique_ptr<Backend> makeCpuBackend(const BackendOptions& options, const Microkernels& instructionSet) {
  return std::make_unique<CpuBackend>(options, instructionSet);
}

}  // namespace passlens::runtime::cpu
