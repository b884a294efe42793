// A float32 filter, matrix or table becomes an int8 one that its operator reads directly, which LiteRT calls a hybrid
// operator or dynamic-range quantisation. Inputs and results stay float32, so no calibration is needed.
//
// Only forms are written that a runtime either computes rightly or refuses. A Dequantize with a scale per channel is
// not one: TFLite Micro uses a single scale without a word.
#include <algorithm>
#include <cmath>

#include "core/ir/Queries.h"
#include "core/ops/OperatorTable.h"
#include "core/ops/shapes/Axes.h"
#include "core/support/Error.h"
#include "passes/graph/Builder.h"
#include "passes/graph/NarrowWeights.h"

namespace passlens::passes {
namespace {

std::size_t weightSlot(OpKind kind) { return kind == OpKind::Gather ? 0 : 1; }

/// Whether the operation takes the object as a filter, matrix or table.
bool takesAsWeights(const Operation& reader, ObjectId object) {
  const OpCategory category = infoOf(reader.kind).category;
  const bool looksUp = reader.kind == OpKind::Gather || reader.kind == OpKind::EmbeddingLookup;
  return looksUp ? reader.input(weightSlot(reader.kind)) == object
                 : category == OpCategory::Convolution || category == OpCategory::Product ||
                       category == OpCategory::Recurrent;
}

/// Why the operation cannot read the object as int8.
std::optional<std::string> obstacleToInt8(const Module& module, const Operation& reader, ObjectId object) {
  using enum OpKind;
  constexpr std::array kTakers{BatchMatMul,    Conv2D, DepthwiseConv2D, EmbeddingLookup,
                               FullyConnected, Gather, TransposeConv};
  if (std::ranges::count(kTakers, reader.kind) == 0)
    return fmt::format("{} reads it, and PassLens writes no int8-weight form of that", nameOf(reader.kind));
  if (reader.input(weightSlot(reader.kind)) != object || std::ranges::count(reader.inputs, object) > 1)
    return fmt::format("{} reads it as another operand than its weights", nameOf(reader.kind));
  if (module[reader.outputs[0]].type != ElementType::Float32) return "the result of its reader is not float32";
  if (reader.kind == FullyConnected && reader.attributes.text("weights_format") != "DEFAULT")
    return "the weights are shuffled";
  if (reader.kind != BatchMatMul) return std::nullopt;
  const Object& result = module[reader.outputs[0]];
  const auto batches = shapes::axesOf(result.shape, 0, std::max(result.rank() - 2, 0));
  if (!result.ranked || std::ssize(batches) - std::ranges::count(batches, 1) > 1)
    return "LiteRT mixes up the scales of a hybrid BatchMatMul's rows if it has two batch axes";
  return std::nullopt;
}

/// The axis that has a scale for each index. Nothing stands for one scale in all: TFLite Micro ignores all but one
/// scale of a table, and LiteRT has no operator version that would keep old releases from doing so in a BatchMatMul.
std::optional<int> channelAxis(const Operation& reader) {
  if (reader.kind == OpKind::DepthwiseConv2D) return 3;
  const bool isFirst = reader.kind == OpKind::FullyConnected || infoOf(reader.kind).category == OpCategory::Convolution;
  return isFirst ? std::optional(0) : std::nullopt;
}

Quantization symmetricQuantization(const Tensor& weights, std::optional<int> axis) {
  const shapes::AxisSplit split = axis ? shapes::splitAt(weights.shape, *axis) : shapes::AxisSplit();
  Quantization quantization{std::vector<float>(split.extent), Shape(split.extent), axis.value_or(0)};
  std::vector<float>& scales = quantization.scales;
  const std::span<const float> values = weights.as<float>();
  for (std::size_t i = 0; i < values.size(); ++i) {
    float& scale = scales[i / split.inner % split.extent];
    scale = std::max(scale, std::abs(values[i]) / INT8_MAX);
  }
  std::ranges::replace_if(scales, [](float scale) { return !std::isnormal(scale); }, 1.0F);
  // LiteRT takes equal scales for one scale in all, and then gets a grouped convolution wrong.
  if (scales.size() > 1 && std::ranges::count(scales, scales[0]) == std::ssize(scales))
    scales[0] = std::nextafter(scales[0], INFINITY);
  return quantization;
}

std::vector<InstrId> readersOf(const Module& module, ObjectId object) {
  std::vector<InstrId> instrs;
  for (const EntityRef use : consumers(module, object)) instrs.push_back(parent(module, use));
  return instrs;
}

class QuantizeWeights final : public NarrowingPass {
public:
  QuantizeWeights()
      : NarrowingPass({"quantize-weights",
                       "Gives convolutions, products and lookups int8 weights, which makes them hybrid operators.",
                       Exactness::Lossy, kNarrowingParameters}) {}

  std::optional<TensorSpec> narrowSpec(const Site<Bag>& site, ObjectId object, const Tensor& weights) const override {
    const auto declined = [&](std::string reason) {
      site.decline(std::move(reason));
      return std::nullopt;
    };
    std::vector<Operation> readers;
    for (const InstrId instr : readersOf(site.module, object))
      readers.push_back(matchOperation(site.module, instr).value_or(Operation{}));
    const auto isTaker = [&](const Operation& reader) { return takesAsWeights(reader, object); };
    if (weights.rank() < 2 || weights.count() == 0 || std::ranges::none_of(readers, isTaker)) return std::nullopt;

    std::optional<int> axis = channelAxis(readers[0]);
    for (const Operation& reader : readers) {
      if (auto obstacle = obstacleToInt8(site.module, reader, object)) return declined(*std::move(obstacle));
      if (channelAxis(reader) != axis) axis.reset();
    }
    const auto convolves = [](const Operation& reader) {
      return infoOf(reader.kind).category == OpCategory::Convolution;
    };
    if (axis ? *axis >= weights.rank() : std::ranges::any_of(readers, convolves))
      return declined("its readers need scales along different axes");
    if (!std::ranges::all_of(weights.as<float>(), [](float value) { return std::isfinite(value); }))
      return declined("a value is not finite");
    return TensorSpec{ElementType::Int8, weights.shape,
                      std::make_shared<Quantization>(symmetricQuantization(weights, axis))};
  }

  void substitute(Editor& editor, ObjectId weights, ObjectId narrow) const override {
    const Module& module = editor.module();
    for (const InstrId instr : readersOf(module, weights)) {
      Operation hybrid = matchOperation(module, instr).value();
      hybrid.inputs[weightSlot(hybrid.kind)] = narrow;
      if (infoOf(hybrid.kind).category == OpCategory::Product)
        hybrid.attributes = hybrid.attributes.with("asymmetric_quantize_inputs", true);
      if (hybrid.kind != OpKind::Gather) {
        rewire(editor, instr, hybrid);
        continue;
      }
      // A Gather only moves its elements, so the rows that it picks are expanded after it.
      const Object& rows = module[hybrid.outputs[0]];
      Operation expand = operationOf(OpKind::Dequantize, {});
      expand.outputs = hybrid.outputs;
      expand.inputs = hybrid.outputs = {editor.addTemporary(
          {ElementType::Int8, rows.shape, module[narrow].quantization, rows.ranked}, rows.name + "/i8", rows.origins)};
      editor.update(hybrid.outputs[0], [&](Object& object) { object.standIn = rows.standIn; });
      editor.setOperation(instr, hybrid);
      editor.insertAfter(instr, editor.addEval(expand, module[instr].origins));
      dropUnused(editor, {&weights, 1});
    }
  }
};

}  // namespace

const Pass& quantizeWeights() { return instanceOf<QuantizeWeights>(); }

}  // namespace passlens::passes
