#include "core/ir/LifetimeTable.h"

#include <algorithm>

#include "core/ir/Queries.h"

namespace passlens {

void LifetimeTable::read(const Module& module, InstrId instr) {
  if (instr.value >= instrs_.size()) instrs_.resize(module.idLimit<Instr>());
  const std::vector<BagId> reads = bagsRead(module, instr);
  const std::vector<BagId> writes = bagsWritten(module, instr);
  Accesses& accesses = instrs_[instr.value];
  accesses.group = module[instr].group;
  accesses.reads = reads.size();
  accesses.writes = writes.size();
  if (accesses.reads + accesses.writes > accesses.capacity) {
    accesses.first = accessed_.size();
    accesses.capacity = accesses.reads + accesses.writes;
    accessed_.resize(accesses.first + accesses.capacity);
  }
  std::ranges::copy(writes, std::ranges::copy(reads, accessed_.begin() + accesses.first).out);
}

void LifetimeTable::read(const Module& module, BagId bag) {
  bags_.resize(std::max<std::size_t>(bags_.size(), module.idLimit<Bag>()));
  if (bag.value >= bags_.size()) return;
  bags_[bag.value] = {};
  const Bag* found = module.find(bag);
  if (!found || found->role != BagRole::Temporary || isInput(module, bag) || isOutput(module, bag)) return;
  if (const std::optional<std::uint64_t> bytes = found->bytes())
    bags_[bag.value] = {.bytes = *bytes, .belongsInArena = true, .hasSlot = found->slot.has_value()};
}

std::vector<Lifetime> LifetimeTable::lifetimes(std::span<const InstrId> program) const {
  constexpr std::uint32_t kUnseen = UINT32_MAX;
  std::vector<Lifetime> lifetimes;
  lifetimes.reserve(program.size());
  std::vector<std::uint32_t> entryOf(bags_.size(), kUnseen);
  std::vector<bool> staysInGroup(bags_.size());

  // A fused group reads and writes from its first step to its last. A result that only the group itself reads never
  // reaches memory.
  for (std::size_t first = 0, last = 0; first < program.size(); first = ++last) {
    const InstrId group = instrs_[program[first].value].group;
    while (group && last + 1 < program.size() && instrs_[program[last + 1].value].group == group) ++last;
    for (std::size_t step = first; step <= last; ++step) {
      const Accesses& accesses = instrs_[program[step].value];
      for (std::uint32_t index = 0; index < accesses.reads + accesses.writes; ++index) {
        const BagId bag = accessed_[accesses.first + index];
        if (bag.value >= bags_.size() || !bags_[bag.value].belongsInArena) continue;
        if (index >= accesses.reads) staysInGroup[bag.value] = step < last;
        if (entryOf[bag.value] != kUnseen) {
          lifetimes[entryOf[bag.value]].last = last;
        } else if (bags_[bag.value].hasSlot || !staysInGroup[bag.value]) {
          entryOf[bag.value] = lifetimes.size();
          lifetimes.push_back({bag, first, last, bags_[bag.value].bytes});
        }
      }
    }
  }
  return lifetimes;
}

}  // namespace passlens
