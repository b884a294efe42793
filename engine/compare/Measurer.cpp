#include "engine/compare/Measurer.h"

#include <algorithm>
#include <cmath>

#include "core/ir/Naming.h"
#include "core/ir/Statistics.h"
#include "core/ops/OperatorTable.h"
#include "core/support/Error.h"

namespace passlens::engine::compare {
namespace {

/// Shares a flow's instructions out among its paired tensors: each goes to the first that needs it.
class Regions {
public:
  Regions(const Runner& runner, std::vector<bool> paired)
      : module_(runner.side().entry()), flow_(runner.flow()), taken_(std::move(paired)) {}

  /// Also gives the tensor whose operator does most of the work.
  std::pair<TensorSite, int> siteOf(int tensor) {
    const FlowTensor& own = flow_[tensor];
    const EntityRef named = own.instr ? EntityRef(own.object) : EntityRef(module_.inputs()[tensor]);
    TensorSite site{own.object, displayName(module_, named), own.spec};
    std::vector<int> members = claim(tensor);
    if (members.empty()) return {site, tensor};

    for (const int member : members) {
      if (site.instrs.empty() || site.instrs.back() != flow_[member].instr) site.instrs.push_back(flow_[member].instr);
    }
    const int work = std::ranges::max(members, {}, [&](int member) {
      const FlowTensor& each = flow_[member];
      return std::tuple(members.size() > 1 ? macsOf(module_, each.instr) : 0, each.stem == member, !each.carried,
                        member);
    });
    site.instr = flow_[work].instr;
    const Origins& origins = module_[site.instr].origins;
    site.index = origins.empty() ? static_cast<std::int32_t>(site.instr.value) : origins.front();
    site.operatorName = instrName(module_, site.instr);
    return {site, work};
  }

private:
  std::vector<int> claim(int tensor) {
    std::vector<int> members;
    if (flow_[tensor].instr) members.push_back(tensor);
    for (std::size_t next = 0; next < members.size(); ++next) {
      for (const int operand : flow_[members[next]].operands) {
        if (!taken_[operand] && flow_[operand].instr) members.push_back(operand);
        taken_[operand] = true;
      }
    }
    std::ranges::sort(members);
    return members;
  }

  const Module& module_;
  const Flow& flow_;
  std::vector<bool> taken_;
};

/// The tensors that may hold values of several kinds by design: joins, and outputs with what is only moved into them.
std::vector<bool> mayMixKinds(const Flow& flow) {
  std::vector<bool> isOutput(flow.size());
  for (const int output : flow.outputs()) {
    if (output >= 0) isOutput[output] = true;
  }
  std::vector<bool> mixes(flow.size());
  for (int tensor = flow.size() - 1; tensor >= 0; --tensor) {
    mixes[tensor] = isOutput[tensor] || flow[tensor].joins();
    const OpCategory category = infoOf(flow[tensor].kind).category;
    if (!isOutput[tensor] ||
        !(flow[tensor].carried || category == OpCategory::Shape || category == OpCategory::Movement))
      continue;
    for (const int operand : flow[tensor].operands) isOutput[operand] = true;
  }
  return mixes;
}

/// `seen` takes in all of the values that are finite.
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

Measurer::Measurer(Runner& reference, const Runner* tested, std::size_t referenceSide, const std::vector<int>& mates,
                   const runtime::Tolerance& tolerance)
    : reference_(reference),
      tested_(tested),
      follower_(reference.twinOnHost()),
      tolerance_(tolerance),
      rows_(mates.size(), -1) {
  const Runner& other = tested ? *tested : reference;
  const std::vector<bool> mixes = mayMixKinds(reference.flow());
  wanted_ = {std::vector<bool>(mates.size()), std::vector<bool>(other.flow().size())};
  for (int tensor = 0; tensor < std::ssize(mates); ++tensor) {
    if (mates[tensor] < 0) continue;
    wanted_[0][tensor] = wanted_[1][mates[tensor]] = true;
    rows_[tensor] = static_cast<int>(evidence_.size());
    Evidence& evidence = evidence_.emplace_back(Evidence{tensor, mates[tensor], other.flow().gridOf(mates[tensor])});
    if (evidence.grid && mixes[tensor]) evidence.groups.emplace();
  }
  result_.reference = referenceSide;
  result_.entries[referenceSide] = reference.side().run.entry;
  result_.entries[1 - referenceSide] = other.side().run.entry;
  result_.activations[referenceSide] = reference.flow().size();
  result_.activations[1 - referenceSide] = other.flow().size();
  describePairs();
}

void Measurer::expectRanges(std::span<const Glimpse> reference, std::span<const Glimpse> tested) {
  for (std::size_t row = 0; row < evidence_.size(); ++row) {
    Range range = reference[evidence_[row].reference].range;
    if (!tested.empty()) range.add(tested[evidence_[row].tested].range);
    result_.tensors[row].histogram = {range, evidence_[row].grid};
  }
}

OutputValues Measurer::measure(const std::vector<Tensor>& inputs, bool resetsState, const TestedValues& testedValues,
                               const std::stop_token& stop) {
  RunStream plain(reference_, inputs, resetsState, wanted_[0], stop);
  const auto follow = [&](int tensor, const Tensor& ideal) -> std::optional<Tensor> {
    if (rows_[tensor] < 0) return std::nullopt;
    const std::optional<Tensor> expected = plain.take(tensor);
    const std::optional<Tensor> found = testedValues(evidence_[rows_[tensor]].tested, ideal.shape);
    if (!expected || !found || !add(rows_[tensor], *expected, ideal, *found)) return std::nullopt;
    return Tensor{ideal, converted(*found, ideal).data};
  };

  std::vector<Tensor> followed = inputs;
  for (int input = 0; input < std::ssize(inputs); ++input)
    followed[input] = follow(input, inputs[input]).value_or(inputs[input]);
  const auto replace = [&](int tensor, const Tensor& ideal, std::span<std::byte> memory) {
    if (tensor < std::ssize(inputs)) return;
    if (const std::optional<Tensor> found = follow(tensor, ideal))
      std::copy_n(found->data.data(), std::min(found->data.size(), memory.size()), memory.data());
  };
  follower_.run(followed, resetsState, replace, stop);
  ++result_.runs;
  return plain.finish();
}

Comparison Measurer::finish() && {
  explain(result_, {reference_, tested_, evidence_});
  return std::move(result_);
}

void Measurer::describePairs() {
  const std::size_t side = result_.reference;
  Regions referenceRegions(reference_, wanted_[0]);
  Regions testedRegions(tested_ ? *tested_ : reference_, wanted_[1]);
  result_.tensors.resize(evidence_.size());
  for (std::size_t row = 0; row < evidence_.size(); ++row) {
    Evidence& evidence = evidence_[row];
    TensorComparison& tensor = result_.tensors[row];
    std::tie(tensor.sites[side], evidence.work[0]) = referenceRegions.siteOf(evidence.reference);
    if (tested_) std::tie(tensor.sites[1 - side], evidence.work[1]) = testedRegions.siteOf(evidence.tested);
    if (const TensorSpec* grid = evidence.grid ? evidence.grid : reference_.flow().gridOf(evidence.reference))
      tensor.step = grid->scale();
  }

  const Runner& a = side == 0 ? reference_ : *tested_;
  for (int tensor = 0; tensor < a.flow().size(); ++tensor) {
    if (!wanted_[side][tensor] && a.flow()[tensor].object)
      result_.unpaired.push_back(displayName(a.side().entry(), a.flow()[tensor].object));
  }
}

void Measurer::judgeOwnError(TensorComparison& tensor, const Tensor& ideal, const Tensor& found) const {
  // An inner tensor may be nothing but rounding, such as the mean of values from which their mean was taken, so tiny
  // values get no stricter tolerance here.
  runtime::Tolerance asked = tolerance_;
  asked.absolute = tolerance_.absolute.value_or(runtime::kUsualAbsolute);
  tensor.hasOwnError = tensor.hasOwnError || runtime::findValueMismatch(found, ideal);
  const bool mayDiffer = tensor.hasOwnError || tolerance_ != runtime::Tolerance();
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
