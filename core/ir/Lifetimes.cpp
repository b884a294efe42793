#include "core/ir/Lifetimes.h"

#include <algorithm>
#include <numeric>

#include "core/ir/FusedGroups.h"
#include "core/ir/Queries.h"

namespace passlens {

std::vector<Lifetime> arenaLifetimes(const Module& module) {
  constexpr std::size_t kUnseen = SIZE_MAX;
  std::vector<Lifetime> lifetimes;
  std::vector<std::size_t> entryOf(module.idLimit<Bag>(), kUnseen);
  std::vector<bool> isPassedOn(entryOf.size());
  const auto touch = [&](BagId id, std::size_t first, std::size_t last) {
    const Bag& bag = module[id];
    if (entryOf[id.value] != kUnseen) {
      lifetimes[entryOf[id.value]].last = last;
    } else if (bag.role == BagRole::Temporary && bag.bytes() && !isInput(module, id) && !isOutput(module, id) &&
               (bag.slot || !isPassedOn[id.value])) {
      entryOf[id.value] = lifetimes.size();
      lifetimes.push_back({id, first, last, *bag.bytes()});
    }
  };

  // A fused group reads and writes from its first step to its last. What it passes on inside needs no place.
  const std::vector<InstrId> program = module.program();
  const std::vector<FusedGroup> groups = fusedGroups(module, program);
  auto group = groups.begin();
  for (std::size_t first = 0, last = 0; first < program.size(); first = ++last) {
    if (group != groups.end() && group->first == first) last += group++->count - 1;
    for (std::size_t step = first; step <= last; ++step) {
      for (const BagId bag : bagsRead(module, program[step])) touch(bag, first, last);
      for (const BagId bag : bagsWritten(module, program[step])) {
        isPassedOn[bag.value] = step < last;
        touch(bag, first, last);
      }
    }
  }
  return lifetimes;
}

std::uint64_t peakLiveBytes(std::span<const Lifetime> lifetimes) {
  std::vector<std::int64_t> changes;
  for (const Lifetime& lifetime : lifetimes) {
    changes.resize(std::max(changes.size(), lifetime.last + 2));
    changes[lifetime.first] += lifetime.bytes;
    changes[lifetime.last + 1] -= lifetime.bytes;
  }
  std::partial_sum(changes.begin(), changes.end(), changes.begin());
  return changes.empty() ? 0 : *std::ranges::max_element(changes);
}

}  // namespace passlens
