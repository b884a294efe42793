#include "engine/compare/Causes.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "engine/compare/Investigation.h"
#include "engine/compare/RunTimeRounding.h"

namespace passlens::engine::compare {
namespace {

constexpr double kLargestFloat16 = 65504;

/// The format fixes the output scale of these, so no quantiser could have chosen better.
bool hasFixedRange(OpKind kind) {
  constexpr std::array kKinds{OpKind::Softmax, OpKind::LogSoftmax, OpKind::Logistic, OpKind::Tanh,
                              OpKind::L2Normalization};
  return std::ranges::count(kKinds, kind);
}

/// After an overflow upstream, what an operator adds to the error says nothing of the operator.
bool hasOverflowedOperands(const TensorComparison& tensor) {
  constexpr double kOverflowSqnr = -60;
  const ErrorMeasure& inherited = tensor.inherited;
  return inherited.sqnr() < kOverflowSqnr && inherited.maxError() > kLargestFloat16 && !inherited.incomparable();
}

void noteFirstNaN(Comparison& comparison, std::span<const Evidence> evidence) {
  for (std::size_t side = 0; side < 2; ++side) {
    const auto first = std::ranges::find_if(evidence, [&](const Evidence& each) { return each.nans[side] > 0; });
    if (first == evidence.end()) continue;
    TensorComparison& tensor = comparison.tensors[first - evidence.begin()];
    tensor.causes.push_back({CauseKind::FirstNaN, fmt::format("the first NaN of {}: {} of its {} values",
                                                              side == comparison.reference ? "A" : "B",
                                                              first->nans[side], tensor.total.count())});
  }
}

}  // namespace

Investigation::Finding Investigation::run() {
  finding_.rankingSqnr = rankingSqnr();
  if (!evidence_.sizeMismatch.empty()) note(CauseKind::Size, evidence_.sizeMismatch);
  if (hasOverflowedOperands(tensor_)) return finding_;
  checkFloat16();
  if (evidence_.grid && tensor_.own.maxError() > 0) {
    checkClipping();
    checkLevels();
  }
  if (evidence_.grid) checkSharedScale();
  if (observations_.tested && tensor_.hasOwnError) {
    const Constants constants = checkOperator();
    if (constants != Constants::Differ && tensor_.own.sqnr() < kHealthySqnr) checkBiasScale(constants);
    checkKeptScale();
  }
  if (tensor_.causes.empty()) checkGainAndOffset();
  if (tensor_.causes.empty()) checkRounding();
  return finding_;
}

/// Whether the format fixes the scale of the result. A Quantize that follows has a scale of the quantiser's choice.
bool Investigation::hasFixedScale() const {
  if (!hasFixedRange(mainResult_.kind)) return false;
  if (!observations_.tested || !evidence_.grid) return true;
  const TensorSpec& first = observations_.tested->graph()[evidence_.mainResult[1]].spec;
  return first.isQuantized() && evidence_.grid->scale() <= 1.01 * first.scale();
}

double Investigation::rankingSqnr() const {
  const double sqnr = tensor_.own.sqnr();
  if (!tensor_.hasOwnError || hasOverflowedOperands(tensor_)) return std::max(sqnr, kNegligibleSqnr);
  return onlyRounds(tensor_) && hasFixedScale() ? std::max(sqnr, kHealthySqnr) : sqnr;
}

/// The ranges of those operands that are paired.
std::vector<Range> Investigation::operandRanges() const {
  std::vector<Range> ranges;
  for (const int operand : mainResult_.operands) {
    if (const int row = rowOf_[0][operand]; row >= 0) ranges.push_back(observations_.evidence[row].expected);
  }
  return ranges;
}

void Investigation::checkFloat16() {
  const TensorSite& site = tensor_.sites[1 - comparison_.reference];
  const bool isNarrow = observations_.tested
                            ? site.instr && isFloat(site.spec.type) && observations_.tested->runsInFloat16(site.instr)
                            : observations_.isRecordedInFloat16 && isFloat(tensor_.sites[0].spec.type);
  double peak = evidence_.ideal.peak();
  for (const Range& operand : operandRanges()) peak = std::max(peak, operand.peak());
  // A kernel's clamp turns an infinity into the largest float.
  const auto endsAt = [&](double limit) { return evidence_.found.peak() == limit && evidence_.ideal.peak() != limit; };
  const bool broke = (tensor_.own.notFinite() > 0 && evidence_.notFinite[1] > evidence_.notFinite[0]) ||
                     endsAt(std::numeric_limits<float>::max());
  const bool saturated = endsAt(kLargestFloat16);

  if ((broke || saturated || (isNarrow && tensor_.own.sqnr() < kPoorSqnr)) && peak > kLargestFloat16) {
    note(CauseKind::Float16Overflow,
         fmt::format("float16 overflow: {} {:.3g}, and float16 ends at {}",
                     evidence_.ideal.peak() > kLargestFloat16 ? "its values reach" : "an operand reaches", peak,
                     kLargestFloat16));
  } else if (broke && isNarrow) {
    note(CauseKind::Float16Overflow,
         fmt::format("float16 overflow: a constant or a product exceeds {}", kLargestFloat16));
  } else if (isNarrow && tensor_.hasOwnError) {
    note(CauseKind::Rounding, "it runs in float16, which keeps about three digits");
  }
}

void Investigation::checkRounding() {
  const TensorSpec* grid = observations_.reference.graph().gridOf(evidence_.reference);
  if (grid && evidence_.grid && sameQuantization(*grid, *evidence_.grid) && tensor_.hasOwnError &&
      tensor_.own.maxError() <= 1.5 * grid->scale()) {
    note(CauseKind::Rounding, "it is off by one step at most, as when two kernels round differently");
  }
  const auto isHybridIn = [&](const WatchedSide& watched, int mainResult) {
    const InstrId instr = watched.graph()[mainResult].instr;
    const std::optional<Operation> operation = instr ? matchOperation(watched.side().entry(), instr) : std::nullopt;
    return operation && isHybrid(watched.side().entry(), *operation);
  };
  if (tensor_.hasOwnError && observations_.tested && isHybridIn(*observations_.tested, evidence_.mainResult[1]) &&
      !isHybridIn(observations_.reference, evidence_.mainResult[0])) {
    note(CauseKind::Rounding, "it rounds both its weights and its input to 8 bits or fewer");
  }
}

void Investigation::checkGainAndOffset() {
  const ErrorMeasure& own = tensor_.own;
  if (!tensor_.hasOwnError || own.sqnr() > kPoorSqnr || !std::isfinite(own.sqnr()) || own.count() < 16) return;
  if (tensor_.step && own.maxError() <= *tensor_.step) return;
  if (own.offset() * own.offset() > 0.8 * noise()) {
    note(CauseKind::Offset,
         fmt::format("its values are shifted by {:.3g}, as by a wrong bias or zero point", own.offset()));
  } else if (std::pow(own.gain() - 1, 2) * own.signal() > 0.8 * own.noise() && std::abs(own.cosine()) > 0.995) {
    note(CauseKind::Gain, fmt::format("its values are {:.3g} times the reference's, as by a wrong scale", own.gain()));
  }
}

std::string_view nameOf(CauseKind kind) {
  constexpr std::array<std::string_view, 15> kNames{
      "first-nan",      "float16-overflow", "rounding",   "clipping", "few-levels", "shared-scale",
      "scale-mismatch", "weights",          "attributes", "gain",     "offset",     "size",
      "bias-overflow",  "inherited",        "target"};
  return kNames[static_cast<std::size_t>(kind)];
}

void explain(Comparison& comparison, const Observations& observations) {
  const TensorGraph& graph = observations.reference.graph();
  const std::size_t count = comparison.tensors.size();
  RowsByTensor rowOf{std::vector(graph.size(), -1),
                     std::vector((observations.tested ? observations.tested->graph() : graph).size(), -1)};
  for (int row = 0; row < std::ssize(observations.evidence); ++row)
    rowOf[0][observations.evidence[row].reference] = rowOf[1][observations.evidence[row].tested] = row;

  std::vector<double> rankingSqnrs(count);
  std::vector<std::size_t> order;
  for (std::size_t row = 0; row < count; ++row) {
    const auto [rankingSqnr, culprit, starved] = Investigation(comparison, observations, rowOf, row).run();
    rankingSqnrs[row] = rankingSqnr;
    if (culprit) rankingSqnrs[*culprit] = std::min(rankingSqnrs[*culprit], rankingSqnr);
    for (const std::size_t operand : starved) {
      rankingSqnrs[row] = std::min(rankingSqnrs[row], std::nextafter(rankingSqnrs[operand], -INFINITY));
      comparison.tensors[operand].causes.push_back(
          {CauseKind::SharedScale, fmt::format("it has the scale of operator {}, which joins it with far larger values",
                                               comparison.tensors[row].sites[0].index.value_or(0))});
    }
  }
  noteFirstNaN(comparison, observations.evidence);

  for (std::size_t row = 0; row < count; ++row) {
    if (rankingSqnrs[row] < INFINITY) order.push_back(row);
  }
  std::ranges::stable_sort(order, {}, [&](std::size_t row) { return rankingSqnrs[row]; });
  std::set<InstrId> ranked;
  for (const std::size_t row : order) {
    const InstrId instr = comparison.tensors[row].sites[0].instr;
    if (!instr || ranked.insert(instr).second) comparison.ranking.push_back(row);
  }
}

}  // namespace passlens::engine::compare
