#include "runtime/MemoryPlanner.h"

#include <algorithm>
#include <numeric>

namespace passlens::runtime {
namespace {

bool isPlacedFirst(std::span<const Lifetime> lifetimes, std::uint32_t a, std::uint32_t b) {
  return std::pair(lifetimes[b].bytes, a) < std::pair(lifetimes[a].bytes, b);
}

/// For each bag, those that are live with it and are placed before it.
std::vector<std::vector<std::uint32_t>> findRivals(std::span<const Lifetime> lifetimes) {
  std::vector<std::vector<std::uint32_t>> rivals(lifetimes.size());
  std::vector<std::uint32_t> live;
  for (std::uint32_t next = 0; next < lifetimes.size(); ++next) {
    std::erase_if(live, [&](std::uint32_t other) { return lifetimes[other].last < lifetimes[next].first; });
    for (const std::uint32_t other : live) {
      const bool otherFirst = isPlacedFirst(lifetimes, other, next);
      rivals[otherFirst ? next : other].push_back(otherFirst ? other : next);
    }
    live.push_back(next);
  }
  return rivals;
}

}  // namespace

std::vector<std::uint64_t> planArena(std::span<const Lifetime> lifetimes) {
  std::vector<std::vector<std::uint32_t>> rivals = findRivals(lifetimes);
  std::vector<std::uint32_t> order(lifetimes.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, [&](std::uint32_t a, std::uint32_t b) { return isPlacedFirst(lifetimes, a, b); });

  std::vector<std::uint64_t> offsets(lifetimes.size());
  for (const std::uint32_t bag : order) {
    std::ranges::sort(rivals[bag], {}, [&](std::uint32_t rival) { return offsets[rival]; });
    std::uint64_t& offset = offsets[bag];
    for (const std::uint32_t rival : rivals[bag]) {
      if (offset + lifetimes[bag].bytes <= offsets[rival]) break;
      offset = std::max(offset, alignUp(offsets[rival] + lifetimes[rival].bytes, Buffer::kAlignment));
    }
  }
  return offsets;
}

}  // namespace passlens::runtime
