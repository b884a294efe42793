#include "engine/compare/Measurer.h"

#include <algorithm>
#include <cmath>

#include "core/ir/Naming.h"
#include "core/ir/Statistics.h"
#include "core/ops/OperatorTable.h"
#include "core/support/Error.h"

namespace passlens::engine::compare {
namespace {

/// Finds the instructions that make each paired tensor from other paired tensors. An instruction that several of them
/// depend on counts for the first one only.
class SiteFinder {
public:
  SiteFinder(const WatchedSide& watched, std::vector<bool> paired)
      : module_(watched.side().entry()), graph_(watched.graph()), taken_(std::move(paired)) {}

  /// Also gives the tensor whose operator does most of the work.
  std::pair<TensorSite, int> siteOf(int tensor) {
    const TensorNode& own = graph_[tensor];
    const EntityRef named = own.instr ? EntityRef(own.object) : EntityRef(module_.inputs()[tensor]);
    TensorSite site{own.object, displayName(module_, named), own.spec};
    std::vector<int> members = claim(tensor);
    if (members.empty()) return {site, tensor};

    for (const int member : members) {
      if (site.instrs.empty() || site.instrs.back() != graph_[member].instr)
        site.instrs.push_back(graph_[member].instr);
    }
    const int mainResult = std::ranges::max(members, {}, [&](int member) {
      const TensorNode& each = graph_[member];
      return std::tuple(members.size() > 1 ? macsOf(module_, each.instr) : 0, each.anchor == member, !each.isConversion,
                        member);
    });
    site.instr = graph_[mainResult].instr;
    const Origins& origins = module_[site.instr].origins;
    site.index = origins.empty() ? static_cast<std::int32_t>(site.instr.value) : origins.front();
    site.operatorName = instrName(module_, site.instr);
    return {site, mainResult};
  }

private:
  std::vector<int> claim(int tensor) {
    std::vector<int> members;
    if (graph_[tensor].instr) members.push_back(tensor);
    for (std::size_t next = 0; next < members.size(); ++next) {
      for (const int operand : graph_[members[next]].operands) {
        if (!taken_[operand] && graph_[operand].instr) members.push_back(operand);
        taken_[operand] = true;
      }
    }
    std::ranges::sort(members);
    return members;
  }

  const Module& module_;
  const TensorGraph& graph_;
  std::vector<bool> taken_;
};

/// Marks the tensors that may hold values of very different sizes on purpose, such as a detector's boxes beside its
/// scores: results of Concatenation and Pack, outputs, and tensors that are only moved or converted into an output.
std::vector<bool> mayMixKinds(const TensorGraph& graph) {
  std::vector<bool> isOutput(graph.size());
  for (const int output : graph.outputs()) {
    if (output >= 0) isOutput[output] = true;
  }
  std::vector<bool> mixes(graph.size());
  for (int tensor = graph.size() - 1; tensor >= 0; --tensor) {
    mixes[tensor] = isOutput[tensor] || graph[tensor].joins();
    const OpCategory category = infoOf(graph[tensor].kind).category;
    if (!isOutput[tensor] ||
        !(graph[tensor].isConversion || category == OpCategory::Shape || category == OpCategory::Movement))
      continue;
    for (const int operand : graph[tensor].operands) isOutput[operand] = true;
  }
  return mixes;
}

/// `seen` is a range that holds all the finite values. If it lies within the grid, they need not be read.
void noteClipping(std::span<const double> values, const Range& seen, bool areFinite, const TensorSpec& grid,
                  Clipping& clipping) {
  const Range held = representableRange(grid);
  const double step = grid.scale();
  if (areFinite && seen.low >= held.low - step && seen.high <= held.high + step) return;
  for (const double value : values) {
    const double beyond = std::max(held.low - value, value - held.high);
    if (!(beyond > step)) continue;
    ++clipping.count;
    clipping.energy += beyond * beyond;
  }
}

void notePeaks(std::span<const double> values, std::int64_t first, std::vector<float>& peaks) {
  if (peaks.empty()) return;
  for (std::size_t i = 0, channel = first % peaks.size(); i < values.size(); ++i) {
    peaks[channel] = std::max(peaks[channel], static_cast<float>(std::abs(values[i])));
    if (++channel == peaks.size()) channel = 0;
  }
}

}  // namespace

Measurer::Measurer(WatchedSide& reference, const WatchedSide* tested, std::size_t referenceSide,
                   const std::vector<int>& counterparts, const runtime::Tolerance& tolerance)
    : reference_(reference),
      tested_(tested),
      replay_(reference.copyOnHost()),
      tolerance_(tolerance),
      rows_(counterparts.size(), -1) {
  const WatchedSide& other = tested ? *tested : reference;
  const std::vector<bool> mixes = mayMixKinds(reference.graph());
  wanted_ = {std::vector<bool>(counterparts.size()), std::vector<bool>(other.graph().size())};
  for (int tensor = 0; tensor < std::ssize(counterparts); ++tensor) {
    if (counterparts[tensor] < 0) continue;
    wanted_[0][tensor] = wanted_[1][counterparts[tensor]] = true;
    rows_[tensor] = static_cast<int>(evidence_.size());
    Evidence& evidence =
        evidence_.emplace_back(Evidence{tensor, counterparts[tensor], other.graph().gridOf(counterparts[tensor])});
    if (evidence.grid && mixes[tensor]) evidence.groups.emplace();
  }
  result_.reference = referenceSide;
  result_.entries[referenceSide] = reference.side().run.entry;
  result_.entries[1 - referenceSide] = other.side().run.entry;
  result_.activations[referenceSide] = reference.graph().size();
  result_.activations[1 - referenceSide] = other.graph().size();
  describePairs();
}

void Measurer::expectRanges(std::span<const TensorSummary> reference, std::span<const TensorSummary> tested) {
  for (std::size_t row = 0; row < evidence_.size(); ++row) {
    Range range = reference[evidence_[row].reference].range;
    if (!tested.empty()) range.add(tested[evidence_[row].tested].range);
    result_.tensors[row].histogram = {range, evidence_[row].grid};
  }
}

OutputValues Measurer::measure(const std::vector<Tensor>& inputs, bool resetsState, const TestedValues& testedValues,
                               const std::stop_token& stop) {
  RunStream plain(reference_, inputs, resetsState, wanted_[0], stop);
  const auto measurePair = [&](int tensor, const Tensor& ideal) -> std::optional<Tensor> {
    if (rows_[tensor] < 0) return std::nullopt;
    const std::optional<Tensor> expected = plain.take(tensor);
    const std::optional<Tensor> found = testedValues(evidence_[rows_[tensor]].tested, ideal.shape);
    if (!expected || !found || !add(rows_[tensor], *expected, ideal, *found) || !replaysTestedOperands_)
      return std::nullopt;
    return Tensor{ideal, converted(*found, ideal).data};
  };

  std::vector<Tensor> replayedInputs = inputs;
  for (int input = 0; input < std::ssize(inputs); ++input)
    replayedInputs[input] = measurePair(input, inputs[input]).value_or(inputs[input]);
  const auto replace = [&](int tensor, const Tensor& ideal, std::span<std::byte> memory) {
    if (tensor < std::ssize(inputs)) return;
    if (const std::optional<Tensor> found = measurePair(tensor, ideal))
      std::copy_n(found->data.data(), std::min(found->data.size(), memory.size()), memory.data());
  };
  replay_.run(replayedInputs, resetsState, replace, stop);
  ++result_.runs;
  return plain.finish();
}

Comparison Measurer::finish(bool isRecordedInFloat16) && {
  explain(result_, {reference_, tested_, evidence_, isRecordedInFloat16});
  return std::move(result_);
}

void Measurer::describePairs() {
  const std::size_t side = result_.reference;
  SiteFinder referenceSites(reference_, wanted_[0]);
  SiteFinder testedSites(tested_ ? *tested_ : reference_, wanted_[1]);
  result_.tensors.resize(evidence_.size());
  for (std::size_t row = 0; row < evidence_.size(); ++row) {
    Evidence& evidence = evidence_[row];
    TensorComparison& tensor = result_.tensors[row];
    std::tie(tensor.sites[side], evidence.mainResult[0]) = referenceSites.siteOf(evidence.reference);
    if (tested_) std::tie(tensor.sites[1 - side], evidence.mainResult[1]) = testedSites.siteOf(evidence.tested);
    if (const TensorSpec* grid = evidence.grid ? evidence.grid : reference_.graph().gridOf(evidence.reference))
      tensor.step = grid->scale();
  }

  const WatchedSide& a = side == 0 ? reference_ : *tested_;
  for (int tensor = 0; tensor < a.graph().size(); ++tensor) {
    if (!wanted_[side][tensor] && a.graph()[tensor].object)
      result_.unpaired.push_back(displayName(a.side().entry(), a.graph()[tensor].object));
  }
}

void Measurer::judgeOwnError(TensorComparison& tensor, const Tensor& ideal, const Tensor& found) const {
  // An inner tensor may be nothing but rounding, such as the mean of values from which their mean was taken, so tiny
  // values get no stricter tolerance here.
  runtime::Tolerance asked = tolerance_;
  asked.absolute = tolerance_.absolute.value_or(runtime::kUsualAbsolute);
  tensor.hasOwnError = tensor.hasOwnError || runtime::findValueMismatch(found, ideal);
  const bool mayDiffer = tensor.hasOwnError || tolerance_ != runtime::Tolerance();
  if (!tensor.differs) tensor.firstDifferingRun = result_.runs;
  tensor.differs = tensor.differs || (mayDiffer && runtime::findValueMismatch(found, ideal, asked));
}

bool Measurer::add(int row, const Tensor& expected, const Tensor& ideal, const Tensor& found) {
  TensorComparison& tensor = result_.tensors[row];
  Evidence& evidence = evidence_[row];
  if (!tested_) tensor.sites[1].spec = found;
  judgeOwnError(tensor, ideal, found);
  const bool canStandIn = ideal.count() == found.count() && holdsNumbers(ideal) && holdsNumbers(found);
  const bool fitsDoubles = !isInteger(found.type) || bitsOf(found.type) < 64;
  if (!canStandIn || expected.count() != found.count() || !fitsDoubles) {
    tensor.total.add(expected, found);
    tensor.own.add(ideal, found);
    tensor.inherited.add(expected, ideal);
    if (ideal.count() != found.count())
      evidence.sizeMismatch = fmt::format("it is {} where {} is expected", specText(found), specText(ideal));
    return canStandIn;
  }
  if (evidence.grid && result_.runs == 0 && ideal.rank() > 1 && ideal.count() > 0)
    evidence.channelPeaks.resize(ideal.shape.back());
  if (evidence.groups) evidence.groups->add(ideal, found);

  std::array<ValueBlock, 3> blocks;
  for (std::int64_t first = 0; first < found.count(); first += kBlockSize) {
    const std::array sides{readBlock(expected, first, blocks[0]), readBlock(found, first, blocks[1])};
    const std::span<const double> idealValues = readBlock(ideal, first, blocks[2]);
    tensor.total.add(sides[0], sides[1]);
    tensor.own.add(idealValues, sides[1]);
    tensor.inherited.add(sides[0], idealValues);
    const bool isIdealFinite = evidence.ideal.add(idealValues) == 0;
    for (std::size_t side = 0; side < 2; ++side) {
      Range& range = side == 0 ? evidence.expected : evidence.found;
      if (const std::size_t notFinite = range.add(sides[side])) {
        evidence.notFinite[side] += notFinite;
        evidence.nans[side] += std::ranges::count_if(sides[side], [](double value) { return std::isnan(value); });
      }
      tensor.histogram.add(side ^ result_.reference, sides[side], range);
    }
    if (!evidence.grid) continue;
    noteClipping(idealValues, evidence.ideal, isIdealFinite, *evidence.grid, evidence.idealClipping);
    noteClipping(sides[0], evidence.expected, evidence.notFinite[0] == 0, *evidence.grid, evidence.expectedClipping);
    notePeaks(idealValues, first, evidence.channelPeaks);
  }
  return true;
}

}  // namespace passlens::engine::compare
