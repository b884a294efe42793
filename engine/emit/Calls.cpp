#include "engine/emit/Calls.h"

#include "core/ir/Casting.h"
#include "runtime/backends/reference/KernelTable.h"

namespace passlens::engine::emitter {
namespace {

using Family = void(CallWriter&);

Family* familyOf(OpKind kind) {
  using enum OpKind;
  // clang-format off
  switch (kind) {
    case Conv2D: case Convolution2DTransposeBias: case DepthwiseConv2D: case TransposeConv: return writeConvolution;
    case BatchMatMul: case FullyConnected: return writeMatrixProduct;
    case AvgPool2D: case L2Pool2D: case MaxPool2D: return writePool;
    case Abs: case Ceil: case Cos: case ELU: case Exp: case Floor: case GELU: case HardSwish: case LeakyReLU: case Log:
    case Logistic: case Neg: case ReLU: case ReLU0To1: case ReLU6: case ReLUN1To1: case Round: case Rsqrt: case Sin:
    case Sqrt: case Square: case Tanh:
      return writeUnary;
    case Cast: case Dequantize: case Quantize: case Requantize: return writeConversion;
    case Add: case Div: case FloorDiv: case Maximum: case Minimum: case Mul: case Pow: case PReLU:
    case SquaredDifference: case Sub:
      return writeBinary;
    case Softmax: return writeSoftmax;
    case Mean: case ReduceMax: case ReduceMin: case Sum: return writeReduction;
    case ArgMax: case ArgMin: return writeArgExtreme;
    case ResizeBilinear: case ResizeNearestNeighbor: return writeResize;
    case DetectionPostProcess: return writeDetection;
    case BroadcastTo: case DepthToSpace: case ExpandDims: case Reshape: case ReverseV2: case Slice: case SpaceToDepth:
    case Split: case SplitV: case Squeeze: case StridedSlice: case Tile: case Transpose: case Unpack:
      return writeViews;
    case Concatenation: case Pack: return writeJoin;
    case Pad: case PadF: case PadV2: return writePad;
    case EmbeddingLookup: case Gather: case GatherND: return writeGather;
    case Select: case SelectV2: return writeSelect;
    case LSTM: case UnidirectionalSequenceLSTM: return writeLstm;
    case SVDF: return writeSvdf;
    case AssignVariable: case ReadVariable: return writeVariableAccess;
    default: return nullptr;
  }
  // clang-format on
}

}  // namespace

void writeInstr(CallWriter& writer) {
  if (!isa<Eval>(writer.module[writer.instr])) return writeMove(writer);
  if (!writer.operation) unsupported("it is a tree of several operators");
  const OpCall& call = writer.call;
  // A handle is known at once, and reset() does what CallOnce would.
  if (call.kind == OpKind::VarHandle || call.kind == OpKind::CallOnce) return;
  Family* const family = familyOf(call.kind);
  if (!family) unsupported("emitted code has no such operator");
  const auto isKnown = [](const TensorRef& tensor) {
    return !tensor || tensor.isStatic() || tensor.type == ElementType::Resource;
  };
  if (!std::ranges::all_of(call.inputs, isKnown) || !std::ranges::all_of(call.outputs, isKnown))
    unsupported("a shape is known only at run time");
  writer.needTypes(runtime::reference::referenceKernels().find(call) != nullptr);
  const auto isEmpty = [](const TensorRef& tensor) { return tensor.count() == 0; };
  if (!call.outputs.empty() && std::ranges::all_of(call.outputs, isEmpty)) return;
  family(writer);
}

}  // namespace passlens::engine::emitter
