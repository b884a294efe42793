#include "runtime/agreement/MagnitudeGroups.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <set>
#include <utility>

#include "core/tensor/TensorValues.h"
#include "runtime/agreement/ValueBlocks.h"

namespace passlens::runtime {
namespace {

constexpr std::size_t kMostGroups = 8;
constexpr int kLeastEmptyOctaves = 3;
/// By chance, k values lie under a gap of n empty octaves about once in 2^(k * n) tensors. This is once in a million.
constexpr int kLeastSurprise = 20;
constexpr std::int64_t kStretch = 8;
/// Smaller values are taken for dead channels, unless they make up one in so many of the tensor's elements.
constexpr double kLeastLiveValue = 1e-5;
constexpr std::int64_t kFewElements = 8;

/// Element i lies in slice i / stride % extent.
struct Slicing {
  std::int64_t extent = 1;
  std::int64_t stride = 1;
};

std::vector<Slicing> slicingsOf(const Tensor& tensor) {
  const std::int64_t count = tensor.count();
  std::vector<Slicing> slicings{{count, 1}};
  std::int64_t stride = 1;
  for (int axis = tensor.rank() - 1; axis >= 0; stride *= tensor.shape[axis--]) {
    if (tensor.shape[axis] > 1 && tensor.shape[axis] < count) slicings.push_back({tensor.shape[axis], stride});
  }
  slicings.push_back({(count + kStretch - 1) / kStretch, kStretch});
  return slicings;
}

class Splitter {
public:
  Splitter(const Tensor& tensor, std::vector<std::uint8_t>& groups)
      : tensor_(tensor), groups_(groups), octaves_(groups.size()), isProbability_(groups.size()) {
    forEachPair(tensor, tensor, [&](std::int64_t i, double value, double /*same*/) {
      octaves_[i] = octaveOf(value);
      isProbability_[i] = value >= 0 && value <= 1;
    });
  }

  /// Moves the members of a group that lie under its highest gap into the group `lower`. Says whether there is a gap.
  bool split(std::uint8_t group, std::uint8_t lower) {
    bool areProbabilities = true;
    forEachMember(group, {1, tensor_.count()},
                  [&](std::int64_t i, std::int64_t /*slice*/) { areProbabilities &= isProbability_[i] != 0; });
    return !areProbabilities && std::ranges::any_of(slicingsOf(tensor_), [&](const Slicing& slicing) {
      return splitBy(slicing, group, lower);
    });
  }

private:
  template <class Visit>
  void forEachMember(std::uint8_t group, const Slicing& slicing, Visit visit) const {
    const std::int64_t count = std::ssize(groups_);
    for (std::int64_t first = 0, slice = 0; first < count; first += slicing.stride) {
      for (std::int64_t i = first; i < std::min(first + slicing.stride, count); ++i) {
        if (groups_[i] == group) visit(i, slice);
      }
      if (++slice == slicing.extent) slice = 0;
    }
  }

  bool splitBy(const Slicing& slicing, std::uint8_t group, std::uint8_t lower) {
    std::vector<std::uint16_t> tops(slicing.extent);
    forEachMember(group, slicing,
                  [&](std::int64_t i, std::int64_t slice) { tops[slice] = std::max(tops[slice], octaves_[i]); });
    std::array<bool, kOctaves> isTaken{};
    for (const std::uint16_t top : tops) isTaken[top] = true;

    for (int octave = kOctaves - 1, above = 0; octave > 0; --octave) {
      if (!isTaken[octave]) continue;
      const int empty = std::exchange(above, octave) - octave - 1;
      if (empty < kLeastEmptyOctaves || !hasDistinctValues(slicing, group, tops, octave, empty)) continue;
      // A slice of nothing but zeros, such as a dead channel, has no size by which to place it.
      const int lowest = slicing.extent == tensor_.count() ? 0 : 1;
      forEachMember(group, slicing, [&](std::int64_t i, std::int64_t slice) {
        if (tops[slice] >= lowest && tops[slice] <= octave) groups_[i] = lower;
      });
      return true;
    }
    return false;
  }

  /// Whether too many values lie under the gap for it to be chance. Copies of one value count once. Dead channels do
  /// not count, or they would draw into their group any live value that happens to be small.
  bool hasDistinctValues(const Slicing& slicing, std::uint8_t group, std::span<const std::uint16_t> tops, int octave,
                         int emptyOctaves) const {
    const std::size_t wanted = (kLeastSurprise + emptyOctaves - 1) / emptyOctaves;
    const ElementReader elements(tensor_);
    const int leastLive = octaveOf(kLeastLiveValue);
    const int leastCounted = octave < leastLive ? 1 : leastLive;
    std::set<double> seen;
    std::int64_t members = 0;
    forEachMember(group, slicing, [&](std::int64_t i, std::int64_t slice) {
      if (tops[slice] > octave || octaves_[i] < leastCounted) return;
      ++members;
      if (seen.size() < wanted) seen.insert(elements[i]);
    });
    return seen.size() == wanted && (octave >= leastLive || members * kFewElements >= tensor_.count());
  }

  const Tensor& tensor_;
  std::vector<std::uint8_t>& groups_;
  std::vector<std::uint16_t> octaves_;
  std::vector<std::uint8_t> isProbability_;
};

}  // namespace

MagnitudeGroups::MagnitudeGroups(const Tensor& tensor) : groups_(tensor.count()), peaks_(1) {
  Splitter splitter(tensor, groups_);
  for (std::size_t group = 0; group < count() && count() < kMostGroups;) {
    if (splitter.split(group, count())) {
      peaks_.push_back(0);
    } else {
      ++group;
    }
  }
  forEachPair(tensor, tensor, [&](std::int64_t i, double value, double /*same*/) {
    if (std::isfinite(value)) peaks_[groups_[i]] = std::max(peaks_[groups_[i]], std::abs(value));
  });
  if (std::ranges::is_sorted(peaks_, std::greater())) return;

  std::vector<std::uint8_t> order(count());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, std::greater(), [&](std::uint8_t group) { return peaks_[group]; });
  for (std::uint8_t& group : groups_) group = std::ranges::find(order, group) - order.begin();
  std::ranges::sort(peaks_, std::greater());
}

}  // namespace passlens::runtime
