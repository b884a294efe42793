// Tensors are placed one at a time, so a packing follows from their order. The search tries a few natural orders, and
// then keeps moving a tensor that sticks out to an earlier turn. It ends when the arena is as small as the bytes that
// are needed at once, since none can be smaller.
#include "core/formats/ArenaPacking.h"

#include <algorithm>
#include <map>
#include <random>

namespace passlens {
namespace {

constexpr std::int64_t kArenaAlignment = 16;
constexpr std::int64_t kUnplaced = -1;
/// The search ends after it has looked at so many pairs of tensors, which takes a fraction of a second.
constexpr std::size_t kMostPairsSearched = 3'000'000;

class Packer {
public:
  using Order = std::vector<std::size_t>;

  explicit Packer(std::span<const PlannedUse> tensors) : tensors_(tensors.begin(), tensors.end()) {
    for (std::size_t i = 0; i < tensors_.size(); ++i) {
      tensors_[i].bytes = (tensors_[i].bytes + kArenaAlignment - 1) / kArenaAlignment * kArenaAlignment;
      if (tensors_[i].bytes > 0) byTime_.push_back(i);
    }
    std::ranges::stable_sort(byTime_, {}, [&](std::size_t i) { return tensors_[i].first; });
    rivals_.resize(tensors_.size());
    for (auto a = byTime_.begin(); a != byTime_.end(); ++a) {
      for (auto b = a + 1; b != byTime_.end() && areNeededTogether(tensors_[*a], tensors_[*b]); ++b) {
        rivals_[*a].push_back(*b);
        rivals_[*b].push_back(*a);
      }
    }
  }

  const Order& byTime() const { return byTime_; }

  /// Among equals the last tensor comes first, as in Micro.
  Order bySize() const {
    Order order = byTime_;
    std::ranges::sort(order, std::greater(), [&](std::size_t i) { return std::pair(tensors_[i].bytes, i); });
    return order;
  }

  std::int64_t mostBytesAtOnce() const {
    std::map<std::int64_t, std::int64_t> changes;
    for (const PlannedUse& tensor : tensors_) {
      changes[tensor.first] += tensor.bytes;
      changes[tensor.last + 1] -= tensor.bytes;
    }
    std::int64_t live = 0;
    std::int64_t most = 0;
    for (const auto& [position, change] : changes) most = std::max(most, live += change);
    return most;
  }

  /// With a ceiling, a tensor that cannot lie at the bottom lies just under the ceiling if it can. The results of a
  /// chain of operators then take the two ends in turn, which wastes nothing.
  ArenaPacking pack(const Order& order, std::int64_t ceiling = 0) {
    ArenaPacking packing{std::vector(tensors_.size(), kUnplaced)};
    std::vector<std::pair<std::int64_t, std::int64_t>> taken;
    for (const std::size_t i : order) {
      taken.clear();
      for (const std::size_t rival : rivals_[i]) {
        if (packing.offsets[rival] != kUnplaced) taken.emplace_back(packing.offsets[rival], endOf(packing, rival));
      }
      std::ranges::sort(taken);
      const std::int64_t bytes = tensors_[i].bytes;
      std::int64_t lowest = 0;
      std::int64_t top = 0;
      for (const auto& [begin, end] : taken) {
        if (begin < lowest + bytes) lowest = std::max(lowest, end);
        top = std::max(top, end);
      }
      packing.offsets[i] = lowest > 0 && top + bytes <= ceiling ? ceiling - bytes : lowest;
      packing.bytes = std::max(packing.bytes, endOf(packing, i));
      pairsSearched_ += rivals_[i].size() + 1;
    }
    return packing;
  }

  std::int64_t endOf(const ArenaPacking& packing, std::size_t i) const {
    return packing.offsets[i] + tensors_[i].bytes;
  }

  bool mayGoOn() const { return pairsSearched_ < kMostPairsSearched; }

private:
  std::vector<PlannedUse> tensors_;
  Order byTime_;
  std::vector<Order> rivals_;  ///< For each tensor, those that are needed together with it.
  std::size_t pairsSearched_ = 0;
};

}  // namespace

ArenaPacking greedyPacking(std::span<const PlannedUse> tensors) {
  Packer packer(tensors);
  return packer.pack(packer.bySize());
}

ArenaPacking tightPacking(std::span<const PlannedUse> tensors) {
  Packer packer(tensors);
  const std::int64_t least = packer.mostBytesAtOnce();
  Packer::Order order = packer.bySize();
  ArenaPacking best = packer.pack(order);
  const auto keepIfNoWorse = [&](const Packer::Order& tried) {
    for (const std::int64_t ceiling : {std::int64_t{0}, least}) {
      ArenaPacking packing = packer.pack(tried, ceiling);
      if (packing.bytes > best.bytes) continue;
      best = std::move(packing);
      order = tried;
    }
  };
  keepIfNoWorse(packer.byTime());

  std::mt19937 random;
  while (best.bytes > least && packer.mayGoOn()) {
    Packer::Order tried = order;
    const auto highest = std::ranges::find(tried, best.bytes, [&](std::size_t i) { return packer.endOf(best, i); });
    // Every other move is of any tensor, or the search would stay among the same few orders.
    const auto moved = random() % 2 ? highest : tried.begin() + random() % tried.size();
    std::rotate(tried.begin() + random() % (moved - tried.begin() + 1), moved, moved + 1);
    keepIfNoWorse(tried);
  }
  return best;
}

}  // namespace passlens
