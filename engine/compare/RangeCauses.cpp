// Faults of a quantised range: too narrow, too wide, or shared by values of very different sizes.
#include <algorithm>
#include <cmath>
#include <set>

#include "engine/compare/Investigation.h"

namespace passlens::engine::compare {
namespace {

/// A channel whose values all lie within this many steps of zero has lost most of what it held.
constexpr double kStarvedSteps = 4;
/// Ranges this far apart cost the smaller one half of its 8 bits, if they share a scale.
constexpr double kUnlikeRanges = 16;

std::string rangeText(const Range& range) { return fmt::format("[{:.3g}, {:.3g}]", range.low, range.high); }

}  // namespace

std::optional<std::string> starvedChannels(std::vector<float> peaks, double step) {
  std::erase_if(peaks, [](float peak) { return !(peak > 0) || std::isinf(peak); });
  if (peaks.size() < 2) return std::nullopt;
  const double widest = std::ranges::max(peaks);
  const std::size_t starved = std::ranges::count_if(peaks, [&](float peak) { return peak < kStarvedSteps * step; });
  if (widest < 16 * kStarvedSteps * step || 2 * starved < peaks.size()) return std::nullopt;
  return fmt::format("the widest channel reaches {:.3g}, which leaves {} of {} channels fewer than {} steps", widest,
                     starved, peaks.size(), kStarvedSteps);
}

/// A range is at fault only if the reference's own values leave it. Others were pushed out by earlier errors.
void Investigation::checkClipping() {
  const ErrorMeasure& own = tensor_.own;
  const Clipping& ideal = evidence_.idealClipping;
  const Clipping& expected = evidence_.expectedClipping;
  if (ideal.count == 0 || ideal.energy < own.noise() / 2 || own.sqnr() > kHealthySqnr) return;
  const std::string range = rangeText(representableRange(*evidence_.grid));
  if (decibels(tensor_.total.signal(), expected.energy) <= kHealthySqnr) {
    note(CauseKind::Clipping, fmt::format("clipping: {:.3g}% of its values lie outside its range {}; they span {}{}",
                                          100.0 * expected.count / own.count(), range, rangeText(evidence_.expected),
                                          evidence_.notFinite[0] > evidence_.nans[0] ? " and infinity" : ""));
  } else {
    note(CauseKind::Inherited,
         fmt::format("inherited: its range {} suits the reference's values, but earlier errors push {:.3g}% out of it",
                     range, 100.0 * ideal.count / own.count()));
  }
  if (ideal.energy <= expected.energy || !std::isfinite(ideal.energy)) return;
  const double ownNoise = std::max(own.noise() - ideal.energy, 0.0) + expected.energy;
  const double signal = std::min(own.signal(), tensor_.total.signal());
  finding_.rankingSqnr = std::max(finding_.rankingSqnr, std::min(decibels(signal, ownNoise), kNegligibleSqnr));
}

void Investigation::checkLevels() {
  constexpr std::uint64_t kEnoughValues = 8;
  const double used = std::floor(evidence_.ideal.width() / evidence_.grid->scale()) + 1;
  const double levels = levelCount(*evidence_.grid);
  if (hasFixedScale() || tensor_.own.count() < kEnoughValues || evidence_.ideal.empty() ||
      tensor_.own.notFinite() > 0 || used > std::min(levels / 8, 64.0) || tensor_.own.sqnr() > kPoorSqnr) {
    return;
  }
  note(CauseKind::FewLevels,
       fmt::format("few levels: its values span {}, which is {} of the {} levels of its range {}",
                   rangeText(evidence_.ideal), used, levels, rangeText(representableRange(*evidence_.grid))));
}

/// Concatenation and Pack force one scale on all their operands. A small operand is then already rounded coarsely by
/// its producer, although the operator that joins them is to blame.
void Investigation::findStarvedOperands(double widest) {
  std::vector<int> pending = mainResult_.operands;
  for (std::set<int> seen; !pending.empty();) {
    const int operand = pending.back();
    pending.pop_back();
    const int row = rowOf_[0][operand];
    if (row < 0 || !seen.insert(operand).second) continue;
    const Evidence& evidence = observations_.evidence[row];
    if (!evidence.grid || !sameQuantization(*evidence.grid, *evidence_.grid)) continue;
    if (kUnlikeRanges * evidence.expected.peak() > widest) continue;
    const TensorComparison& tensor = comparison_.tensors[row];
    if (!tensor.hasOwnError) {
      std::ranges::copy(observations_.reference.graph()[operand].operands, std::back_inserter(pending));
    } else if (onlyRounds(tensor) && tensor.own.sqnr() < kPoorSqnr) {
      finding_.starved.push_back(row);
    }
  }
}

void Investigation::checkSharedScale() {
  constexpr std::uint64_t kEnoughPerChannel = 16;
  const double step = evidence_.grid->scale();
  const auto noteJoin = [&](double large, double small) {
    note(CauseKind::SharedScale,
         fmt::format("one scale over very different ranges: it joins a tensor that reaches {:.3g} with one that "
                     "reaches {:.3g}, in steps of {:.3g}",
                     large, small, step));
  };
  const bool starvesAGroup = evidence_.groups && evidence_.groups->groups().size() > 1 && onlyRounds(tensor_) &&
                             evidence_.groups->lowestSqnr() < kPoorSqnr && !hasFixedScale();
  if (starvesAGroup) finding_.rankingSqnr = std::min(finding_.rankingSqnr, evidence_.groups->lowestSqnr());
  if (mainResult_.joins()) {
    Range peaks;
    for (const Range& operand : operandRanges()) {
      if (operand.peak() > 0) peaks.add({operand.peak(), operand.peak()});
    }
    findStarvedOperands(peaks.high);
    const bool harms = !finding_.starved.empty() || tensor_.hasOwnError;
    if (harms && !peaks.empty() && peaks.high >= kUnlikeRanges * peaks.low) return noteJoin(peaks.high, peaks.low);
  }
  if (starvesAGroup) {
    return note(CauseKind::SharedScale,
                fmt::format("one scale over very different ranges: steps of {:.3g} leave {:.1f} dB{}", step,
                            evidence_.groups->lowestSqnr(), evidence_.groups->weakestText()));
  }
  if (!tensor_.hasOwnError || hasFixedScale() ||
      tensor_.own.count() < kEnoughPerChannel * evidence_.channelPeaks.size()) {
    return;
  }
  if (const auto text = starvedChannels(evidence_.channelPeaks, evidence_.grid->scale()))
    note(CauseKind::SharedScale, "one scale over very different ranges: " + *text);
}

}  // namespace passlens::engine::compare
