// Faults that show when the two sides' operators are held against each other: attributes, constants and scales.
#include <algorithm>
#include <cmath>

#include "core/ops/OperatorTable.h"
#include "core/tensor/TensorValues.h"
#include "engine/compare/Investigation.h"

namespace passlens::engine::compare {
namespace {

/// The largest magnitude in each output channel of a filter.
std::vector<float> filterPeaks(const Tensor& filter, OpKind kind) {
  const bool channelsLast = kind == OpKind::DepthwiseConv2D || kind == OpKind::Conv3D;
  std::vector<float> peaks(channelsLast ? filter.shape.back() : filter.shape.front());
  const std::int64_t perChannel = filter.count() / std::ssize(peaks);
  ValueBlock block;
  for (std::int64_t index = 0; index < filter.count();) {
    for (const double value : readBlock(filter, index, block)) {
      float& peak = peaks[channelsLast ? index % peaks.size() : index / perChannel];
      peak = std::max(peak, static_cast<float>(std::abs(value)));
      ++index;
    }
  }
  return peaks;
}

/// A bias is stored in steps of its input's scale times its filter's, so a channel of tiny weights can overflow it.
std::optional<std::string> overflowOf(const Tensor& expected, const Tensor& stored) {
  if (!stored.isQuantized()) return std::nullopt;
  const ElementReader wanted(expected);
  const ElementReader bias(stored);
  const auto stepsAt = [&](std::int64_t i) { return std::abs(wanted[i]) / stored.scale(bias.channelOf(i)); };
  std::vector<std::int64_t> channels;
  for (std::int64_t i = 0; i < stored.count(); ++i) {
    if (stepsAt(i) > static_cast<double>(rangeOf(stored.type).max)) channels.push_back(i);
  }
  if (channels.empty()) return std::nullopt;
  const std::int64_t worst =
      std::ranges::max(channels, {}, [&](std::int64_t i) { return std::abs(wanted[i] - bias[i]); });
  return fmt::format(
      "its bias overflows int{} in {} of {} channels: channel {} needs {:.3g} but holds {:.3g}, since its "
      "scale is only {:.3g}; give such channels a larger filter scale",
      bitsOf(stored.type), channels.size(), stored.count(), worst, wanted[worst], bias[worst],
      stored.scale(bias.channelOf(worst)));
}

}  // namespace

/// Holds the two sides' operators against each other, where both have the same one.
Investigation::Constants Investigation::checkOperator() {
  const std::array sides{&observations_.reference, observations_.tested};
  std::array<Operation, 2> operations;
  for (std::size_t side = 0; side < 2; ++side) {
    const TensorGraph& graph = sides[side]->graph();
    const int paired = side == 0 ? evidence_.reference : evidence_.tested;
    const std::optional<Operation> operation =
        matchOperation(sides[side]->side().entry(), graph[evidence_.mainResult[side]].instr);
    // A scale or a shift that follows on one side may be folded into the other's weights.
    if (!operation || graph.beforeConversions(paired) != evidence_.mainResult[side]) return Constants::Unknown;
    operations[side] = *operation;
  }
  if (operations[0].kind != operations[1].kind) return Constants::Unknown;
  checkAttributes(operations);

  // Reading all weights takes time, and rounding them explains a small error anyway.
  const auto isRounded = [&](std::size_t slot) {
    const ObjectId found = operations[1].input(slot);
    return found && observations_.tested->side().entry()[found].type !=
                        observations_.reference.side().entry()[operations[0].input(slot)].type;
  };
  for (std::size_t slot = 0; slot < operations[0].inputs.size(); ++slot) {
    if (operations[0].input(slot) && isRounded(slot) && tensor_.own.sqnr() > kHealthySqnr - 3)
      return Constants::Unknown;
  }
  const std::size_t known = tensor_.causes.size();
  for (std::size_t slot = 0; slot < operations[0].inputs.size(); ++slot) {
    if (!operations[0].input(slot) || !operations[1].input(slot)) continue;
    const std::optional<Tensor> expected = observations_.reference.constant(operations[0].input(slot));
    const std::optional<Tensor> found = observations_.tested->constant(operations[1].input(slot));
    if (expected && found && expected->count() == found->count() && found->count() > 0)
      checkConstant(operations[0].kind, slot, *expected, *found);
  }
  return tensor_.causes.size() == known ? Constants::Agree : Constants::Differ;
}

void Investigation::checkAttributes(const std::array<Operation, 2>& operations) {
  // These follow from quantisation or fusion, and change no real value.
  constexpr std::array<std::string_view, 5> kIncidental{"asymmetric_quantize_inputs", "quantized_bias_type",
                                                        "pot_scale_int16", "keep_num_dims", "new_shape"};
  const std::size_t a = comparison_.reference;
  const auto hasOwnPad = [&](std::size_t side) { return tensor_.sites[side].instrs.size() > 1; };
  for (const auto& [name, value] : operations[a].attributes.all()) {
    const AttributeValue* other = operations[1 - a].attributes.find(name);
    if (!other || *other == value || std::ranges::count(kIncidental, name) || std::holds_alternative<Bytes>(value) ||
        (name == "padding" && (hasOwnPad(0) || hasOwnPad(1)))) {
      continue;
    }
    note(CauseKind::Attributes,
         fmt::format("its {} is {} in A and {} in B", name, valueText(value), valueText(*other)));
  }
  // A quantised range can do an activation's work.
  if (operations[0].activation != operations[1].activation && !tensor_.step) {
    const auto text = [](Activation activation) {
      return activation == Activation::None ? "none" : nameOf(opKindOf(activation));
    };
    note(CauseKind::Attributes, fmt::format("its activation is {} in A and {} in B", text(operations[a].activation),
                                            text(operations[1 - a].activation)));
  }
}

void Investigation::checkConstant(OpKind kind, std::size_t slot, const Tensor& expected, const Tensor& found) {
  const OperandRole* role = infoOf(kind).inputRole(slot);
  if (!role || role->shapesResult) return;
  if (role->kernel && found.rank() > 1 && expected.rank() > 1 && found.isQuantized() && !found.isPerChannel() &&
      !expected.isQuantized()) {
    if (const auto text = starvedChannels(filterPeaks(expected, kind), found.scale()))
      return note(CauseKind::SharedScale, fmt::format("one scale over very different ranges: in its {}, {}; "
                                                      "quantise per channel",
                                                      role->name, *text));
  }
  if (const auto text = role->bias ? overflowOf(expected, found) : std::nullopt)
    return note(CauseKind::BiasOverflow, *text);
  ErrorMeasure error;
  error.add(expected, found);
  const bool rounded = found.type != expected.type || !sameQuantization(found, expected);
  const bool scaled = error.cosine() > 0.999 && std::abs(error.gain() - 1) > 0.02;
  if (!runtime::findValueMismatch(found, expected, {.steps = std::nullopt}) ||
      (rounded && !scaled && error.sqnr() > kPoorSqnr))
    return;
  note(CauseKind::Weights,
       scaled ? fmt::format("the values of its {} are {:.3g} times the reference's", role->name, error.gain())
              : fmt::format("the values of its {} differ by up to {:.3g} (SQNR {:.1f} dB)", role->name,
                            error.maxError(), error.sqnr()));
}

/// Kernels add the bias to the products as it is stored, whatever scale it claims.
void Investigation::checkBiasScale(Constants constants) {
  const Module& module = observations_.tested->side().entry();
  const TensorGraph& graph = observations_.tested->graph();
  const std::optional<Operation> operation = matchOperation(module, graph[evidence_.mainResult[1]].instr);
  const std::vector<int>& operands = graph[evidence_.mainResult[1]].operands;
  if (!operation || operands.size() != 1) return;
  const OperatorInfo& info = infoOf(operation->kind);
  if (!info.biasSlot() || !info.kernelSlot()) return;
  const Object* bias = module.find(operation->input(*info.biasSlot()));
  const Object* filter = module.find(operation->input(*info.kernelSlot()));
  const TensorSpec& input = graph[operands[0]].spec;
  if (!bias || !filter || !bias->isQuantized() || !filter->isQuantized() || !input.isQuantized()) return;
  const double meant = static_cast<double>(bias->scale()) / filter->scale();
  if (!(meant > 0) || !std::isfinite(meant) || std::abs(input.scale() / meant - 1) < 0.02) return;

  note(CauseKind::ScaleMismatch,
       fmt::format("its bias was quantised for an input scale of {:.4g}, but its input's is {:.4g}", meant,
                   input.scale()));
  // Unless the filter is known to be right, its scale may be the wrong one.
  if (constants == Constants::Unknown && !operandIsSuspect()) return;
  blameOperand(
      fmt::format("its scale is {:.4g}, but the bias of {} was quantised for {:.4g}", input.scale(), name(), meant));
}

/// Pools, reshapes and the like hand stored values on, and rely on both ends having one quantisation.
void Investigation::checkKeptScale() {
  constexpr std::array kCategories{OpCategory::Pooling, OpCategory::Shape, OpCategory::Movement};
  const TensorGraph& graph = observations_.tested->graph();
  const TensorNode& result = graph[evidence_.mainResult[1]];
  if (!std::ranges::count(kCategories, infoOf(result.kind).category) || result.operands.size() != 1) return;
  const TensorSpec& input = graph[result.operands[0]].spec;
  if (!input.isQuantized() || !result.spec.isQuantized() || sameQuantization(input, result.spec) ||
      tensor_.own.maxError() <= 1.5 * result.spec.scale()) {
    return;
  }
  const auto text = [](const TensorSpec& spec) {
    return fmt::format("scale {:.4g} and zero point {}", spec.scale(), spec.zeroPoint());
  };
  note(CauseKind::ScaleMismatch,
       fmt::format("it cannot rescale, but its operand has {}, and its result {}", text(input), text(result.spec)));
  if (operandIsSuspect())
    blameOperand(fmt::format("it has {}, but {} expects {}", text(input), name(), text(result.spec)));
}

void Investigation::blameOperand(std::string text) {
  const int source = operandRow();
  if (source < 0) return;
  finding_.culprit = source;
  comparison_.tensors[source].causes.push_back({CauseKind::ScaleMismatch, std::move(text)});
}

}  // namespace passlens::engine::compare
