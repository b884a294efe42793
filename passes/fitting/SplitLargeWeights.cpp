// A lookup or a FullyConnected with very large weights becomes several, each for some of the result's channels, and a
// Concatenation.
//
// A GPU binds only so many bytes as one buffer, and 128 MiB is all that Vulkan and WebGPU promise. Beyond its limit,
// LiteRT's accelerator still takes the operator, and gives wrong results. Tables of tokens are often that large.
#include <cstring>

#include "core/ir/Data.h"
#include "core/support/Error.h"
#include "core/support/Text.h"
#include "passes/graph/Builder.h"

namespace passlens::passes {
namespace {

constexpr auto kSplitParameters = std::to_array<PassParameter>(
    {{"max_bytes", PassParameter::Type::Integer, "134217728", "The most that one operator's weights may take."}});

/// GPUs store channels in fours.
constexpr std::int64_t kChannelGroup = 4;

/// A range of the first or the last axis of a constant of rank 1 or 2.
ObjectId addPartOf(Editor& editor, ObjectId whole, int axis, std::int64_t begin, std::int64_t count) {
  const Object& object = editor.module()[whole];
  Tensor part = constantValue(editor.module(), object).value();
  part.shape[axis] = count;
  const std::size_t rowBytes = part.data.size() / object.shape[0];
  if (axis == 0) {
    part.data = part.data.slice(begin * rowBytes, count * rowBytes);
  } else {
    const std::size_t element = bytesOf(part.type);
    Buffer bytes(part.count() * element);
    for (std::int64_t row = 0; row < part.shape[0]; ++row)
      std::memcpy(bytes.data() + row * count * element, part.data.data() + row * rowBytes + begin * element,
                  count * element);
    part.data = std::move(bytes).freeze();
  }
  if (part.isPerChannel() && part.quantization->axis == axis) {
    Quantization own{.axis = axis};
    for (std::int64_t channel = begin; channel < begin + count; ++channel) {
      own.scales.push_back(object.scale(channel));
      own.zeroPoints.push_back(object.zeroPoint(channel));
    }
    part.quantization = std::make_shared<Quantization>(std::move(own));
  }
  return editor.addConstant(part, fmt::format("{}/from_{}", object.name, begin), object.kind, object.origins);
}

class SplitLargeWeights final : public OperationPass {
public:
  SplitLargeWeights()
      : OperationPass({"split-large-weights",
                       "Splits a lookup or a FullyConnected whose weights are too large for one GPU buffer.",
                       Exactness::Exact, kSplitParameters},
                      {OpKind::EmbeddingLookup, OpKind::Gather, OpKind::FullyConnected}) {}

  void callback(const Site<Instr>& site, const Operation& operation) const override {
    const Module& module = site.module;
    const std::size_t slot = operation.kind == OpKind::Gather ? 0 : 1;
    if (!isConstant(module, operation.input(slot))) return;
    const Object& weights = module[operation.input(slot)];
    const std::int64_t most = site.context.arguments.integer("max_bytes");
    const auto bytes = static_cast<std::int64_t>(module[weights.bag].data.size());
    if (bytes <= most || bytes == 0) return;
    if (const auto obstacle = findObstacle(module, operation, weights)) return site.decline(*obstacle);

    const int axis = operation.kind == OpKind::FullyConnected ? 0 : 1;
    const std::int64_t channels = weights.shape[axis];
    const std::int64_t mostChannels = most / (bytes / channels) / kChannelGroup * kChannelGroup;
    if (mostChannels <= 0) return site.decline("even four of its channels take more than max_bytes");

    Change change =
        site.begin(fmt::format("its weights take {}, and one buffer may hold {}", sizeText(bytes), sizeText(most)));
    Builder builder(change, site.id);
    Shape shape = module[operation.outputs[0]].shape;
    std::vector<ObjectId> parts;
    for (std::int64_t begin = 0; begin < channels; begin += mostChannels) {
      shape.back() = std::min(mostChannels, channels - begin);
      Operation part = operation;
      part.inputs[slot] = addPartOf(change, operation.input(slot), axis, begin, shape.back());
      if (operation.input(2)) part.inputs[2] = addPartOf(change, operation.input(2), 0, begin, shape.back());
      parts.push_back(builder.emitLike(operation.outputs[0], part, shape));
    }
    builder.finish(operationOf(OpKind::Concatenation, parts, {{"axis", std::ssize(shape) - 1}}));
    change.commit();
  }

private:
  static std::optional<std::string> findObstacle(const Module& module, const Operation& operation,
                                                 const Object& weights) {
    const Object& result = module[operation.outputs[0]];
    const bool isShuffled = operation.outputs.size() > 1;
    const bool isBlockwise = weights.quantization && weights.quantization->blocks;
    if (bytesOf(weights.type) == 0 || module[weights.bag].sparsity || isShuffled || isBlockwise)
      return "its weights are too large, but are packed, sparse, shuffled or quantised in blocks";
    if (weights.rank() != 2 || weights.count() == 0 || result.rank() == 0 || result.isPerChannel() ||
        operation.attributes.integer("axis") != 0)
      return "its weights are too large, but are no table of rows";
    const ObjectId bias = operation.input(2);
    if (bias && (!isConstant(module, bias) || module[bias].rank() != 1)) return "its bias is no constant list";
    return std::nullopt;
  }
};

}  // namespace

const Pass& splitLargeWeights() { return instanceOf<SplitLargeWeights>(); }

}  // namespace passlens::passes
