#include "runtime/MemoryPlanner.h"

#include <algorithm>
#include <numeric>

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

}  // namespace

std::vector<std::uint64_t> planArena(std::span<const Lifetime> lifetimes, PlannerKind planner) {
  Offsets offsets(lifetimes.size());
  if (planner == PlannerKind::Bump || lifetimes.empty()) {
    for (std::size_t i = 1; i < offsets.size(); ++i) offsets[i] = endOf(lifetimes[i - 1], offsets[i - 1]);
    return offsets;
  }
  Order order(lifetimes.size());
  std::iota(order.begin(), order.end(), 0);
  return planner == PlannerKind::FirstFit ? placeInOrder(lifetimes, order)
                                          : colourIntervals(lifetimes, std::move(order));
}

}  // namespace passlens::runtime
