#include "core/ir/Lifetimes.h"

#include <algorithm>
#include <numeric>

#include "core/ir/Queries.h"

namespace passlens {

std::vector<Lifetime> arenaLifetimes(const Module& module) {
  constexpr std::size_t kUnseen = SIZE_MAX;
  std::vector<Lifetime> lifetimes;
  std::vector<std::size_t> entryOf(module.idLimit<Bag>(), kUnseen);
  std::size_t step = 0;
  const auto touch = [&](BagId id) {
    const Bag& bag = module[id];
    if (entryOf[id.value] != kUnseen) {
      lifetimes[entryOf[id.value]].last = step;
    } else if (bag.role == BagRole::Temporary && bag.bytes() && !isInput(module, id) && !isOutput(module, id)) {
      entryOf[id.value] = lifetimes.size();
      lifetimes.push_back({id, step, step, *bag.bytes()});
    }
  };
  for (const InstrId instr : module.program()) {
    for (const BagId bag : bagsRead(module, instr)) touch(bag);
    for (const BagId bag : bagsWritten(module, instr)) touch(bag);
    ++step;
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
