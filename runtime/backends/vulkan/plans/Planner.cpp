#include "runtime/backends/vulkan/plans/Planner.h"

#include <bit>

#include "core/ops/OperatorTable.h"
#include "core/ops/shapes/Axes.h"
#include "core/support/Error.h"
#include "core/support/Text.h"
#include "core/tensor/TensorValues.h"
#include "runtime/BackendRegistry.h"
#include "runtime/Evaluate.h"

namespace passlens::runtime::vulkan {
namespace {

constexpr std::uint64_t kScratchAlignment = 256;  // FOLD in fold.glsl counts on it.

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
    case DynamicUpdateSlice: return planUpdate;
    case Cast: return planCast;
    default: return isElementwise(kind) ? planElementwise : nullptr;
  }
  // clang-format on
}

Backend& referenceKernels() {
  static const std::unique_ptr<Backend> kBackend = makeBackend(referenceBackend());
  return *kBackend;
}

/// Whether this input may have 4-bit elements, or scales for blocks.
bool takesCompactInput(OpKind kind, std::size_t slot) {
  using enum OpKind;
  const std::array weighted{BatchMatMul,    Conv2D,       Convolution2DTransposeBias, DepthwiseConv2D, EmbeddingLookup,
                            FullyConnected, TransposeConv};
  return kind == Cast || (slot == 1 && std::ranges::count(weighted, kind) > 0);
}

void checkOperand(Planner& planner, const TensorRef& tensor, bool mayBeCompact) {
  if (!tensor) return;
  if (tensor.sparsity) unsupported("no shader reads sparse weights");
  if (tensor.blocks && !mayBeCompact) unsupported("no shader reads blockwise weights for it");
  const bool isAddressable =
      bytesOf(tensor.type) > 0 || (mayBeCompact && bitsOf(tensor.type) == 4 && isInteger(tensor.type));
  planner.needTypes(isAddressable && tensor.type != ElementType::Resource && tensor.isStatic());
  // A gather can bind its table in pieces.
  const OpCall& call = planner.call;
  if (familyOf(call.kind) != planGather || &tensor != &call.inputs[call.kind == OpKind::EmbeddingLookup ? 1 : 0])
    planner.needRoom(byteSize(tensor.type, tensor.count()).value_or(UINT64_MAX));
}

int storageOf(ElementType type) {
  const bool isSigned = type == ElementType::Int4 || type == ElementType::Int8 || type == ElementType::Int16;
  switch (bitsOf(type)) {
    case 4:
      return isSigned ? kSignedNibble : kUnsignedNibble;
    case 8:
      return isSigned ? kSignedByte : kUnsignedByte;
    case 16:
      return type == ElementType::Float16 ? kHalf : isSigned ? kSignedShort : kUnsignedShort;
    default:
      return kWord;
  }
}

std::string constantFor(std::string_view prefix, Binding binding) {
  return fmt::format("{}{}", prefix, std::array{"A", "B", "C", "D", "E", "Out"}[binding]);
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
  for (std::size_t slot = 0; slot < call.inputs.size(); ++slot)
    checkOperand(planner, call.inputs[slot], takesCompactInput(call.kind, slot));
  for (const TensorRef& output : call.outputs) checkOperand(planner, output, false);
}

void roundFloatOperands(Plan& plan, const OpCall& call) {
  for (Dispatch& dispatch : plan.dispatches) {
    for (const Binding binding : {A, B, C, Out}) {
      const Source::Kind kind = dispatch.sources[binding].kind;
      const std::size_t index = dispatch.sources[binding].index;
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
  set({{constantFor("type", binding), storageOf(type)}});
}

void Dispatch::roundToFloat16(Binding binding) { set({{constantFor("rounds", binding), true}}); }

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

Packing tableOf(const OpCall& call) {
  const std::size_t width = bytesOf(call.input(0).type);
  const Integer entries = Integer{1} << 8 * width;
  return {"table", entries * static_cast<Integer>(bytesOf(call.output().type)), {}, [=] {
            Buffer values(entries * width);
            for (Integer i = 0; i < entries; ++i)
              storeInteger(width == 1 ? ElementType::UInt8 : ElementType::UInt16, values.data(), i, i);
            return referenceValues(call, {std::move(values).freeze()});
          }};
}

Dispatch& Planner::add(std::string_view shader, Integer count, Integer perInvocation) {
  Dispatch& dispatch =
      plan.dispatches.emplace_back(Dispatch{shader, divideUp(count, perInvocation * traits.groupSize)});
  dispatch.set({{"groupSize", traits.groupSize}});
  dispatch.work = count * kElementWork;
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

Source Planner::scratch(std::uint64_t bytes) {
  needRoom(bytes);
  const Source source{.kind = Source::Kind::Scratch, .firstByte = plan.scratchBytes, .bytes = bytes};
  plan.scratchBytes += alignUp(bytes, kScratchAlignment);
  return source;
}

void Planner::addStages() {
  const std::uint64_t stageBytes = alignUp(4 * staging->partials, kScratchAlignment);
  Source earlier = scratch(staging->folds * stageBytes);
  std::vector<Dispatch> stages(staging->folds + 1, plan.dispatches[staging->dispatch]);
  for (Integer stage = 0; stage <= staging->folds; ++stage) {
    Dispatch& dispatch = stages[stage];
    dispatch.set({{"stage", stage}});
    earlier.bytes = stage * stageBytes;
    if (stage > 0) dispatch.sources[E] = earlier;
    if (stage == staging->folds) break;
    const Source own{.kind = earlier.kind, .firstByte = earlier.firstByte + *earlier.bytes, .bytes = stageBytes};
    dispatch.bind(Out, own, ElementType::Int32);
  }
  stages.back().groups = staging->lastGroups;
  const auto place = plan.dispatches.erase(plan.dispatches.begin() + staging->dispatch);
  plan.dispatches.insert(place, stages.begin(), stages.end());
}

Plan Planner::finish() {
  if (staging) addStages();
  for (Dispatch& dispatch : plan.dispatches)
    dispatch.storesNarrow = traits.storesNarrow && dispatch.constants.at("typeOut") != kWord;
  plan.workPerSubmission = traits.computeUnits * traits.workPerUnit;
  return std::move(plan);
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
  Plan plan = planner.finish();
  if (traits.float16) roundFloatOperands(plan, call);
  return plan;
}

}  // namespace passlens::runtime::vulkan
