#include "core/ir/Lifetimes.h"

#include <algorithm>
#include <numeric>

#include "core/ir/LifetimeTable.h"

namespace passlens {

std::vector<Lifetime> arenaLifetimes(const Module& module) {
  const std::vector<InstrId> program = module.program();
  LifetimeTable table;
  for (const InstrId instr : program) table.read(module, instr);
  for (const BagId bag : module.all<Bag>()) table.read(module, bag);
  return table.lifetimes(program);
}

std::uint64_t peakLiveBytes(std::span<const Lifetime> lifetimes) {
  if (lifetimes.empty()) return 0;
  std::vector<std::int64_t> changes(std::ranges::max_element(lifetimes, {}, &Lifetime::last)->last + 2);
  for (const Lifetime& lifetime : lifetimes) {
    changes[lifetime.first] += lifetime.bytes;
    changes[lifetime.last + 1] -= lifetime.bytes;
  }
  std::partial_sum(changes.begin(), changes.end(), changes.begin());
  return *std::ranges::max_element(changes);
}

}  // namespace passlens
