// An int8 tensor has one step for all its channels, so a small channel gets only a few levels. The layers that write
// the tensor can divide each channel by a factor, and those that read it can multiply that back in.
#include "core/ir/Queries.h"
#include "core/support/Error.h"
#include "core/support/Text.h"
#include "passes/graph/Dataflow.h"
#include "passes/quantize/Balance.h"
#include "passes/quantize/ChannelGroups.h"
#include "passes/quantize/IntegerKernels.h"
#include "passes/quantize/QuantizingPasses.h"

namespace passlens::passes::quantize {
namespace {

constexpr double kLeastGain = 1;
/// About what `compensate-rounding` leaves of the weights' error.
constexpr float kCompensatedShare = 0.4F;

/// By the first tensor of each group that gains: its factors, and the decibels that they gain.
using GroupFactors = std::map<Location, std::pair<Row, double>>;

/// Factors that make all channels reach the same peak on some samples leave no room for other inputs, on which a quiet
/// channel may be loud. So they are fitted to the even samples, and judged by the odd ones.
enum class Purpose : std::uint8_t { Fitting, Judging };

RoundedRows activationTerm(const TensorStatistics& seen, Purpose purpose) {
  std::vector<float> sorted(seen.channelPeaks.row(0).begin(), seen.channelPeaks.row(0).end());
  std::ranges::nth_element(sorted, sorted.begin() + std::ssize(sorted) / 2);
  Row peaks = seen.channelPeaks.row(0).max(sorted[sorted.size() / 2] / 4).max(1e-3F * seen.range.peak());
  // A channel that has gone further than it was known to may go as much further again.
  if (purpose == Purpose::Judging) {
    const Row excess = (seen.channelPeaks.row(1) / peaks).max(1);
    peaks = (peaks * excess.square()).min(std::max(seen.range.peak(), peaks.maxCoeff()));
  }
  const Row least = 0.03F * (seen.channelSensitivities * peaks.square()).mean() / peaks.square();
  return {peaks, Column::Constant(1, roundingVariance(seen.range.low < 0 ? 140 : 255)),
          seen.channelSensitivities + least};
}

/// For a layer whose outputs each sum over all channels.
RoundedRows weightTerm(const Tensor& weights, const LayerStatistics& seen, std::int64_t channels) {
  const std::int64_t taps = seen.variances.size() / channels;
  RoundedRows term{Matrix(seen.outputSensitivities.size(), channels), seen.outputSensitivities * roundingVariance(127),
                   kCompensatedShare * MatrixView(seen.variances.data(), taps, channels).colwise().sum(), true};
  for (std::int64_t output = 0; output < term.magnitudes.rows(); ++output)
    term.magnitudes.row(output) = rowsOf(weights, channels).middleRows(output * taps, taps).abs().colwise().maxCoeff();
  return term;
}

std::vector<RoundedRows> termsOf(const Module& module, const ChannelGroup& group, const Statistics& statistics,
                                 Purpose purpose) {
  std::vector<RoundedRows> terms;
  for (const ObjectId tensor : group.tensors) {
    const TensorStatistics* seen = statistics.ofTensor(module.id(), tensor);
    if (scalingOf(producerOf(module, tensor)->operation.kind) == Scaling::Copied) continue;
    if (!seen || seen->hasHugeValues || seen->range.peak() == 0 || seen->channelPeaks.cols() != group.channels)
      return {};
    terms.push_back(activationTerm(*seen, purpose));
  }
  for (const InstrId instr : group.readers) {
    const Operation reader = matchOperation(module, instr).value();
    const LayerStatistics* seen = statistics.ofLayer({module.id(), instr});
    if (!seen) return {};
    if (layerOf(module, reader)->groups == 1)
      terms.push_back(weightTerm(*floatConstant(module, reader.input(kWeightSlot)), *seen, group.channels));
  }
  return terms;
}

/// The factors, and the decibels that they gain. Nothing if that is too few.
std::optional<std::pair<Row, double>> factorsFor(const Module& module, const ChannelGroup& group,
                                                 const Statistics& statistics) {
  const std::vector<RoundedRows> fitted = termsOf(module, group, statistics, Purpose::Fitting);
  if (fitted.empty()) return std::nullopt;
  const std::vector<RoundedRows> judged = termsOf(module, group, statistics, Purpose::Judging);
  const Row full = balancingFactors(fitted);
  const double before = errorWith(judged, Row::Ones(group.channels));
  std::pair best{Row(), kLeastGain};
  for (const float power : {0.25F, 0.5F, 0.75F, 0.9F}) {
    const double gain = 10 * std::log10(before / errorWith(judged, full.pow(power)));
    if (gain > best.second) best = {full.pow(power), gain};
  }
  return best.first.size() > 0 ? std::optional(best) : std::nullopt;
}

void scaleOperand(Editor& editor, InstrId instr, std::size_t slot, const std::function<Tensor(const Tensor&)>& scaled) {
  const Module& module = editor.module();
  Operation operation = matchOperation(module, instr).value();
  if (!operation.input(slot)) return;
  const Object& old = module[operation.inputs[slot]];
  operation.inputs[slot] =
      editor.addConstant(scaled(*floatConstant(module, operation.inputs[slot])), old.name, old.kind, old.origins);
  rewire(editor, instr, operation);
}

Tensor withColumnsScaled(const Tensor& values, const Row& factors) {
  return tensorOf(values.shape, rowsOf(values, factors.size()).rowwise() * factors);
}

void scaleOutputs(Editor& editor, InstrId instr, const Row& factors) {
  const Layer layer = layerOf(editor.module(), matchOperation(editor.module(), instr).value()).value();
  scaleOperand(editor, instr, layer.biasSlot(), [&](const Tensor& bias) { return withColumnsScaled(bias, factors); });
  scaleOperand(editor, instr, kWeightSlot, [&](const Tensor& weights) {
    if (layer.kind == Layer::Kind::Depthwise) return withColumnsScaled(weights, factors);
    return tensorOf(weights.shape, rowsOf(weights, layer.depth).colwise() * factors.transpose());
  });
}

void scaleInputs(Editor& editor, InstrId instr, const Row& factors) {
  const Layer layer = layerOf(editor.module(), matchOperation(editor.module(), instr).value()).value();
  scaleOperand(editor, instr, kWeightSlot, [&](const Tensor& weights) {
    const MatrixView ofGroups(factors.data(), layer.groups, factors.size() / layer.groups);
    if (layer.kind == Layer::Kind::Depthwise) {
      const Matrix ofOutputs = ofGroups.replicate(1, layer.outputs / layer.groups);
      return withColumnsScaled(weights, Eigen::Map<const Row>(ofOutputs.data(), layer.outputs));
    }
    Matrix scaled = rowsOf(weights, ofGroups.cols());
    const std::int64_t rows = scaled.rows() / layer.groups;
    for (std::int64_t group = 0; group < layer.groups; ++group)
      scaled.middleRows(group * rows, rows).rowwise() *= ofGroups.row(group);
    return tensorOf(weights.shape, scaled);
  });
}

class EqualizeChannels final : public Pass {
public:
  EqualizeChannels()
      : Pass({"equalize-channels", "Evens out the channels of tensors by scaling the layers that write and read them.",
              Exactness::WithinRounding}) {}

  void run(PassContext& context) const override {
    const WeightSharers sharers = findWeightSharers(context.model());
    std::vector<std::pair<const Module*, ChannelGroup>> groups;
    for (const Module& module : context.model().modules()) {
      for (ChannelGroup& group : findChannelGroups(module, sharers)) groups.emplace_back(&module, std::move(group));
    }
    if (groups.empty() || !context.samples) return;
    const auto gains = SampleMemo::recall<GroupFactors>(context, id(), [&] {
      const Statistics statistics = gatherStatistics(context, Detail::Channels);
      const auto found = std::make_shared<GroupFactors>();
      for (const auto& [module, group] : groups) {
        if (auto gain = factorsFor(*module, group, statistics))
          (*found)[{module->id(), group.tensors[0]}] = *std::move(gain);
      }
      return found;
    });
    for (const auto& [module, group] : groups) {
      const Site<Instr> site{context, *module, group.writers[0]};
      if (const auto gain = gains->find({module->id(), group.tensors[0]}); gain != gains->end()) {
        equalize(site, group, gain->second.first, gain->second.second);
      } else {
        site.decline("its channels are even enough, or no sample reaches it");
      }
    }
  }

private:
  static void equalize(const Site<Instr>& site, const ChannelGroup& group, const Row& factors, double gain) {
    Change change = site.begin(fmt::format("in int8, evening out the channels of {} saves {:.1f} dB of their error",
                                           counted(group.tensors.size(), "tensor"), gain));
    for (const InstrId writer : group.writers) scaleOutputs(change, writer, factors.inverse());
    for (const InstrId reader : group.readers) scaleInputs(change, reader, factors);
    for (const ObjectId tensor : group.tensors)
      change.update(tensor, [](Object& object) { object.name += kEqualizedSuffix; });
    change.commit();
  }
};

}  // namespace
}  // namespace passlens::passes::quantize

namespace passlens::passes {

const Pass& equalizeChannels() { return instanceOf<quantize::EqualizeChannels>(); }

}  // namespace passlens::passes
