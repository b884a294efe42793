#include "runtime/backends/vulkan/plans/Planner.h"

#include <bit>
#include <numeric>

#include "core/ops/OperatorTable.h"
#include "core/ops/shapes/Axes.h"
#include "core/support/Error.h"
#include "core/support/Text.h"
#include "runtime/BackendRegistry.h"
#include "runtime/Evaluate.h"

namespace passlens::runtime::vulkan {
namespace {

Family* familyOf(OpKind kind) {
  using enum OpKind;
  // clang-format off
  switch (kind) {
    case Conv2D: return planConvolution;
    case Convolution2DTransposeBias: case TransposeConv: return planTransposedConvolution;
    case FullyConnected: return planFullyConnected;
    case BatchMatMul: return planBatchMatMul;
    case DepthwiseConv2D: return planDepthwise;
    case AvgPool2D: case L2Pool2D: case MaxPool2D: return planPool;
    case MaxPoolingWithArgmax2D: return planPoolWithArgmax;
    case MaxUnpooling2D: return planUnpool;
    case ResizeBilinear: return planBilinearResize;
    case ResizeNearestNeighbor: return planNearestResize;
    case Mean: case ReduceAll: case ReduceAny: case ReduceMax: case ReduceMin: case ReduceProd: case Sum:
      return planReduction;
    case ArgMax: case ArgMin: return planArgReduction;
    case LogSoftmax: case Softmax: return planSoftmax;
    case InstanceNorm: case L2Normalization: case RMSNorm: return planNorm;
    case LocalResponseNormalization: return planLocalResponseNorm;
    case Bitcast: case ExpandDims: case Reshape: case Squeeze: return planReshape;
    case BroadcastTo: case DepthToSpace: case ReverseV2: case Slice: case SpaceToDepth: case Split: case SplitV:
    case StridedSlice: case Tile: case Transpose: case Unpack:
      return planViews;
    case Concatenation: case Pack: return planJoin;
    case Dilate: case MirrorPad: case Pad: case PadF: case PadV2: return planPad;
    case BatchToSpaceND: case SpaceToBatchND: return planBlocks;
    case EmbeddingLookup: case Gather: case GatherND: return planGather;
    default: return isElementwise(kind) ? planElementwise : nullptr;
  }
  // clang-format on
}

Backend& referenceKernels() {
  static const std::unique_ptr<Backend> kBackend = makeBackend(referenceBackend());
  return *kBackend;
}

/// Gives the results their shapes. Only constant inputs may decide them, since the plan must hold for every run.
void resolveStaticShapes(Planner& planner, OpCall& call) {
  for (TensorRef& input : call.inputs) input.hasBytes = input.constant;
  const InferredShapes shapes = inferShapes(call);
  if (!shapes) unsupported("its shapes are known only at run time");
  for (std::size_t slot = 0; slot < call.outputs.size(); ++slot) {
    call.outputs[slot].shape = (*shapes)[slot];
    call.outputs[slot].ranked = true;
  }
  for (const std::vector<TensorRef>* tensors : {&call.inputs, &call.outputs}) {
    for (const TensorRef& tensor : *tensors) {
      if (!tensor) continue;
      if (tensor.sparsity || tensor.blocks) unsupported("no shader reads sparse or blockwise weights");
      planner.needTypes(bytesOf(tensor.type) > 0 && tensor.type != ElementType::Resource && tensor.isStatic());
      planner.needRoom(tensor.count() * bytesOf(tensor.type));
    }
  }
}

void roundFloatOperands(Plan& plan, const OpCall& call) {
  for (Dispatch& dispatch : plan.dispatches) {
    for (const Binding binding : {A, B, C, Out}) {
      const auto [kind, index] = dispatch.sources[binding];
      if ((kind == Source::Kind::Input && holdsFloats(call.input(index))) ||
          (kind == Source::Kind::Output && holdsFloats(call.output(index)))) {
        dispatch.roundToFloat16(binding);
      }
    }
  }
}

}  // namespace

void Dispatch::set(std::initializer_list<std::pair<std::string, std::int64_t>> values) {
  for (const auto& [name, value] : values) {
    if (std::abs(value) > 1 << 30) unsupported("its {} of {} is too large for a shader", name, value);
    constants[name] = static_cast<std::int32_t>(value);
  }
}

void Dispatch::bind(Binding binding, Source source, ElementType type) {
  sources[binding] = source;
  const int byte = type == ElementType::Int8 ? kSignedByte : kUnsignedByte;
  const int storage = bytesOf(type) == 1 ? byte : type == ElementType::Float16 ? kHalf : kWord;
  set({{std::array{"typeA", "typeB", "typeC", "typeOut"}[binding], storage}});
}

void Dispatch::roundToFloat16(Binding binding) {
  set({{std::array{"roundsA", "roundsB", "roundsC", "roundsOut"}[binding], true}});
}

std::vector<Axis> mergeAxes(const std::vector<Axis>& axes) {
  std::vector<Axis> merged;
  for (const Axis& axis : axes) {
    if (axis.extent == 1) continue;
    const auto spans = [&](Integer outer, Integer inner) { return outer == inner * axis.extent; };
    if (!merged.empty() && std::ranges::equal(merged.back().strides, axis.strides, spans)) {
      merged.back() = {merged.back().extent * axis.extent, axis.strides};
    } else {
      merged.push_back(axis);
    }
  }
  return merged.empty() ? std::vector<Axis>(1) : merged;
}

std::vector<Axis> broadcastAxes(const Shape& shape, std::span<const Shape> operands) {
  std::vector<Axis> axes;
  for (const Integer extent : shape) axes.push_back({extent});
  for (std::size_t operand = 0; operand < operands.size(); ++operand) {
    const std::vector<Integer> strides = shapes::broadcastStrides(operands[operand], shape);
    for (std::size_t i = 0; i < axes.size(); ++i) axes[i].strides[operand] = strides[i];
  }
  return axes;
}

void setWalk(Dispatch& dispatch, const std::vector<Axis>& axes) {
  if (axes.size() > kWalkAxes) unsupported("it has {} independent axes, and shaders walk {}", axes.size(), kWalkAxes);
  dispatch.set({{"rank", std::ssize(axes)}});
  for (std::size_t i = 0; i < axes.size(); ++i) {
    const auto& [extent, strides] = axes[i];
    const std::string n = std::to_string(axes.size() - 1 - i);
    dispatch.set({{"strideA" + n, strides[0]}, {"strideB" + n, strides[1]}, {"strideC" + n, strides[2]}});
    // The shader does not need the outermost extent. Leaving it out lets tensors of many sizes share a pipeline.
    if (i > 0) dispatch.set({{"extent" + n, extent}});
  }
}

void setSweep(Dispatch& dispatch, const Shape& image, const Sweep2D& sweep) {
  dispatch.set({{"height", image[1]},
                {"width", image[2]},
                {"gridHeight", sweep.outputHeight},
                {"gridWidth", sweep.outputWidth},
                {"windowHeight", sweep.window.height},
                {"windowWidth", sweep.window.width},
                {"strideDown", sweep.stride.vertical},
                {"strideAcross", sweep.stride.horizontal},
                {"dilationDown", sweep.dilation.vertical},
                {"dilationAcross", sweep.dilation.horizontal},
                {"padTop", sweep.padding.top},
                {"padLeft", sweep.padding.left}});
  const Integer down = sweep.outputHeight * sweep.stride.vertical + sweep.window.height * sweep.dilation.vertical;
  const Integer across = sweep.outputWidth * sweep.stride.horizontal + sweep.window.width * sweep.dilation.horizontal;
  if (std::max(down, across) > 1 << 30) unsupported("its window reaches too far for a shader");
}

void setBounds(Dispatch& dispatch, Clamp<float> bounds) {
  dispatch.arguments.least = std::bit_cast<int>(bounds.min);
  dispatch.arguments.most = std::bit_cast<int>(bounds.max);
}

void setBounds(Dispatch& dispatch, const OutputStage& stage) {
  dispatch.arguments.zeroOut = stage.zeroPoint;
  dispatch.arguments.least = stage.min;
  dispatch.arguments.most = stage.max;
}

bool holdsBytes(const TensorSpec& tensor) {
  return bytesOf(tensor.type) == 1 && !isFloat(tensor.type) && !tensor.isPerChannel();
}

Bytes referenceValues(OpCall call, const std::vector<Bytes>& inputs) {
  for (std::size_t slot = 0; slot < inputs.size(); ++slot) {
    TensorSpec spec = call.inputs[slot];
    spec.shape = {static_cast<Integer>(inputs[slot].size() / bytesOf(spec.type))};
    call.inputs[slot] = TensorRef::constantOf({spec, inputs[slot]});
  }
  return evaluate(std::move(call), referenceKernels()).front().data;
}

Packing byteTableOf(const OpCall& call) {
  return {"table", 256 * static_cast<Integer>(bytesOf(call.output().type)), {}, [call] {
            std::vector<std::uint8_t> bytes(256);
            std::iota(bytes.begin(), bytes.end(), 0);
            return referenceValues(call, {Bytes::copyOf(bytes)});
          }};
}

Dispatch& Planner::add(std::string_view shader, Integer count, Integer perInvocation) {
  Dispatch& dispatch =
      plan.dispatches.emplace_back(Dispatch{shader, divideUp(count, perInvocation * traits.groupSize)});
  dispatch.set({{"groupSize", traits.groupSize}});
  dispatch.arguments.count = static_cast<int>(count);
  return dispatch;
}

Dispatch& Planner::addMapping(std::string_view shader, Integer count, Integer perInvocation, std::size_t slot) {
  Dispatch& dispatch = add(shader, count, perInvocation);
  bindInput(dispatch, A, slot);
  dispatch.bind(Out, {Source::Kind::Output}, call.output().type);
  return dispatch;
}

void Planner::bindInput(Dispatch& dispatch, Binding binding, std::size_t slot) const {
  dispatch.bind(binding, {Source::Kind::Input, slot}, call.input(slot).type);
}

Source Planner::pack(Packing packing) {
  needRoom(packing.bytes);
  plan.packings.push_back(std::move(packing));
  return {Source::Kind::Packed, plan.packings.size() - 1};
}

void Planner::needRoom(std::uint64_t bytes) const {
  if (bytes > traits.operandBytes) {
    unsupported("it needs {} in one piece, and a shader can address only {} on this device", sizeText(bytes),
                sizeText(traits.operandBytes));
  }
}

void Planner::needTypes(bool condition) const {
  if (!condition) unsupported("no shader takes {}", signatureText(call));
}

const TensorRef& Planner::constantInput(std::size_t slot) const {
  if (!call.input(slot).constant)
    unsupported("its shader needs a constant {}", infoOf(call.kind).inputRole(slot)->name);
  return call.input(slot);
}

Plan planCall(OpCall call, const Traits& traits) {
  Family* const family = familyOf(call.kind);
  if (!family) unsupported("no shader computes {}", nameOf(call.kind));
  if (const std::optional<std::string> reason = referenceKernels().decline(call)) throw Unsupported(*reason);
  Planner planner(call, traits);
  resolveStaticShapes(planner, call);

  if (std::ranges::all_of(call.outputs, [](const TensorRef& output) { return !output || output.count() == 0; }))
    return {"nothing to compute"};
  for (std::size_t slot = 0; family != planJoin && slot < call.inputs.size(); ++slot) {
    const OperandRole& role = *infoOf(call.kind).inputRole(slot);
    if (call.inputs[slot] && call.inputs[slot].count() == 0 && !role.shapesResult)
      unsupported("no shader takes an empty {}", role.name);
  }
  family(planner);
  if (traits.float16) roundFloatOperands(planner.plan, call);
  return std::move(planner.plan);
}

}  // namespace passlens::runtime::vulkan
