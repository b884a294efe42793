#include "runtime/memory/MemoryPlanner.h"

#include <algorithm>
#include <numeric>
#include <set>
#include <utility>

namespace passlens::runtime {
namespace {

using Order = std::vector<std::uint32_t>;
using Offsets = std::vector<std::uint64_t>;

std::uint64_t endOf(const Lifetime& lifetime, std::uint64_t offset) {
  return alignUp(offset + lifetime.bytes, Buffer::kAlignment);
}

/// Places the bags in this order, each in the lowest gap between those that are live with it.
Offsets placeInOrder(std::span<const Lifetime> lifetimes, const Order& order) {
  Order turnOf(order.size());
  for (std::uint32_t turn = 0; turn < order.size(); ++turn) turnOf[order[turn]] = turn;

  // For each bag, those that are live with it and are placed before it.
  std::vector<Order> rivals(lifetimes.size());
  Order live;
  for (std::uint32_t next = 0; next < lifetimes.size(); ++next) {
    std::erase_if(live, [&](std::uint32_t other) { return lifetimes[other].last < lifetimes[next].first; });
    for (const std::uint32_t other : live) {
      const bool otherFirst = turnOf[other] < turnOf[next];
      rivals[otherFirst ? next : other].push_back(otherFirst ? other : next);
    }
    live.push_back(next);
  }

  Offsets offsets(lifetimes.size());
  for (const std::uint32_t bag : order) {
    std::ranges::sort(rivals[bag], {}, [&](std::uint32_t rival) { return offsets[rival]; });
    for (const std::uint32_t rival : rivals[bag]) {
      if (offsets[bag] + lifetimes[bag].bytes <= offsets[rival]) break;
      offsets[bag] = std::max(offsets[bag], endOf(lifetimes[rival], offsets[rival]));
    }
  }
  return offsets;
}

/// Largest first can strand a bag above a gap that its neighbours split. Such a bag is tried again at the front.
Offsets colourIntervals(std::span<const Lifetime> lifetimes, Order order) {
  constexpr std::size_t kRetryBudget = 20'000;  // Placements in all, so that large models stay linear.
  std::ranges::stable_sort(order, std::greater(), [&](std::uint32_t bag) { return lifetimes[bag].bytes; });
  const std::uint64_t goal = peakLiveBytes(lifetimes) * 102 / 100;
  Offsets best;
  std::uint64_t bestSize = UINT64_MAX;
  for (std::size_t tries = std::clamp<std::size_t>(kRetryBudget / order.size(), 1, 40); tries > 0 && bestSize > goal;
       --tries) {
    Offsets offsets = placeInOrder(lifetimes, order);
    const auto top = [&](std::uint32_t bag) { return offsets[bag] + lifetimes[bag].bytes; };
    const auto highest = std::ranges::max_element(order, {}, top);
    const std::uint64_t size = top(*highest);
    std::rotate(order.begin(), highest, highest + 1);
    if (size < bestSize) std::tie(best, bestSize) = std::pair(std::move(offsets), size);
  }
  return best;
}

/// Finding gaps takes time in the square of how many bags are live at once. Beyond a limit, those that stay longest are
/// set apart.
std::vector<bool> findCrowding(std::span<const Lifetime> lifetimes) {
  constexpr std::size_t kMostLive = 256;
  std::vector<bool> apart(lifetimes.size());
  std::set<std::pair<std::size_t, std::size_t>> live;
  for (std::size_t bag = 0; bag < lifetimes.size(); ++bag) {
    live.erase(live.begin(), live.lower_bound({lifetimes[bag].first, 0}));
    live.emplace(lifetimes[bag].last, bag);
    if (live.size() > kMostLive) apart[live.extract(std::prev(live.end())).value().second] = true;
  }
  return apart;
}

Offsets placeInGaps(std::span<const Lifetime> lifetimes, PlannerKind planner) {
  if (lifetimes.empty()) return {};
  Order order(lifetimes.size());
  std::iota(order.begin(), order.end(), 0);
  return planner == PlannerKind::FirstFit ? placeInOrder(lifetimes, order)
                                          : colourIntervals(lifetimes, std::move(order));
}

}  // namespace

std::vector<std::uint64_t> planArena(std::span<const Lifetime> lifetimes, PlannerKind planner) {
  const std::vector<bool> apart =
      planner == PlannerKind::Bump ? std::vector<bool>(lifetimes.size(), true) : findCrowding(lifetimes);
  std::vector<Lifetime> sharing;
  for (std::size_t bag = 0; bag < lifetimes.size(); ++bag) {
    if (!apart[bag]) sharing.push_back(lifetimes[bag]);
  }
  const Offsets shared = placeInGaps(sharing, planner);
  std::uint64_t end = 0;
  for (std::size_t i = 0; i < shared.size(); ++i) end = std::max(end, endOf(sharing[i], shared[i]));

  Offsets offsets(lifetimes.size());
  for (std::size_t bag = 0, next = 0; bag < lifetimes.size(); ++bag)
    offsets[bag] = apart[bag] ? std::exchange(end, endOf(lifetimes[bag], end)) : shared[next++];
  return offsets;
}

}  // namespace passlens::runtime
