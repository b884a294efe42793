#include "passes/quantize/ErrorHistogram.h"

#include <bit>

#include <Eigen/Core>

namespace passlens::passes::quantize {
namespace {

constexpr int kKeyShift = 20;
constexpr std::size_t kKeys = 1 << 12;

/// A gradient holds only for small changes. So an element that has none still gets this share of the mean weight.
constexpr float kLeastWeight = 0.005F;

float centreOf(std::uint32_t key) { return std::bit_cast<float>(key << kKeyShift | 1U << (kKeyShift - 1)); }

}  // namespace

float Tail::reachOf(float value) const {
  const float end = value < 0 ? seen.low : seen.high;
  const float nearness = value / end > 0 ? std::min(value / end, 1.0F) : 0;
  return std::clamp(value * (1 + stretch * nearness * nearness), bounds.low, bounds.high);
}

ErrorHistogram::ErrorHistogram(std::span<const float> values, std::span<const float> gradients, std::size_t sample,
                               float share) {
  std::vector<Eigen::Array4f> sums(kKeys, Eigen::Array4f::Zero());
  for (std::size_t i = 0; i < values.size(); ++i) {
    const float value = values[i];
    const float gradient = gradients[i];
    sums[std::bit_cast<std::uint32_t>(value) >> kKeyShift] +=
        Eigen::Array4f(1, gradient * gradient, gradient, gradient * value);
  }
  double energy = 0;
  for (const Eigen::Array4f& sum : sums) energy += sum[1];
  for (std::uint16_t key = 0; key < kKeys; ++key) {
    const Eigen::Array4f& sum = sums[key];
    // Every grid has 0 exactly.
    if (sum[0] == 0 || key % (kKeys / 2) == 0 || !(std::abs(centreOf(key)) < kHugeValue)) continue;
    Bin& bin = bins_.emplace_back(key, share * (sum[1] + kLeastWeight * sum[0] * energy / values.size()));
    bin.gradients[sample % kSets] = std::sqrt(share) * sum[2];
    bin.products[sample % kSets] = std::sqrt(share) * sum[3];
  }
}

void ErrorHistogram::add(const ErrorHistogram& other) {
  std::vector<Bin> all;
  all.reserve(bins_.size() + other.bins_.size());
  std::ranges::merge(bins_, other.bins_, std::back_inserter(all), {}, &Bin::key, &Bin::key);
  bins_.clear();
  for (const Bin& bin : all) {
    if (bins_.empty() || bins_.back().key != bin.key) {
      bins_.push_back(bin);
      continue;
    }
    bins_.back().weight += bin.weight;
    for (std::size_t set = 0; set < kSets; ++set) {
      bins_.back().gradients[set] += bin.gradients[set];
      bins_.back().products[set] += bin.products[set];
    }
  }
}

double ErrorHistogram::errorOn(const Grid& grid, const Tail& tail) const {
  const Range range = grid.range();
  const double roundingError = 1.0 * grid.step * grid.step / 12;
  double ofRounding = 0;
  double ofLosses = 0;
  std::array<double, kSets> signedLosses{};
  for (const Bin& bin : bins_) {
    const float seen = std::clamp(centreOf(bin.key), tail.seen.low, tail.seen.high);
    const float value = tail.reachOf(seen);
    const bool vanishes = std::abs(seen) < grid.step / 2;
    const double loss = vanishes ? value : value - std::clamp(value, range.low, range.high);
    ofLosses += bin.weight * loss * loss;
    if (!vanishes) ofRounding += bin.weight * roundingError;
    if (!vanishes && seen > range.low - grid.step && seen < range.high + grid.step) continue;
    const float kept = vanishes ? 0 : std::clamp(seen, range.low, range.high);
    for (std::size_t set = 0; set < kSets; ++set) signedLosses[set] += kept * bin.gradients[set] - bin.products[set];
  }
  double ofSignedLosses = 0;
  for (const double loss : signedLosses) ofSignedLosses += loss * loss;
  return ofRounding + std::max(ofLosses, ofSignedLosses);
}

Grid ErrorHistogram::bestGrid(const Tail& tail) const {
  constexpr float kShrink = 0.93F;
  constexpr int kSteps = 48;
  Range best = tail.seen;
  double leastError = errorOn(Grid::covering(best, ElementType::Int8), tail);
  for (const auto end : {&Range::high, &Range::low, &Range::high}) {
    Range range = best;
    range.*end = tail.reachOf(tail.seen.*end);
    for (int step = 0; step < kSteps && range.*end != 0 && !range.isEmpty(); ++step, range.*end *= kShrink) {
      const double error = errorOn(Grid::covering(range, ElementType::Int8), tail);
      if (error >= leastError) continue;
      leastError = error;
      best = range;
    }
  }
  return Grid::covering(best, ElementType::Int8);
}

}  // namespace passlens::passes::quantize
