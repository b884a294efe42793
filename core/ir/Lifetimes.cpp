#include "core/ir/Lifetimes.h"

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

}  // namespace passlens
