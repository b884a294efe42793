#include "passes/storage/LiveBytes.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "core/ir/Lifetimes.h"

namespace passlens::passes {

LiveBytes::LiveBytes(const Module& module) : steps_(module.idLimit<Instr>()), lives_(module.idLimit<Bag>()) {
  const std::vector<InstrId> program = module.program();
  for (std::size_t step = 0; step < program.size(); ++step) steps_[program[step].value] = step;
  std::vector<std::int64_t> live(program.size() + 1);
  for (const Lifetime& lifetime : arenaLifetimes(module)) {
    const auto bytes = static_cast<std::int64_t>(lifetime.bytes);
    lives_[lifetime.bag.value] = {lifetime.first, lifetime.last, bytes};
    live[lifetime.first] += bytes;
    live[lifetime.last + 1] -= bytes;
  }
  std::partial_sum(live.begin(), live.end(), live.begin());
  peak_ = std::ranges::max(live);
  live_ = RangeMaximum(live);
}

bool LiveBytes::admitsMerging(BagId gone, BagId keeper) {
  return admits(keeper, lives_[gone.value].first, lives_[gone.value].last, gone);
}

bool LiveBytes::admitsReading(InstrId reader, BagId bag, BagId gone) {
  return admits(bag, stepOf(reader), stepOf(reader), gone);
}

void LiveBytes::release(BagId bag) {
  const Life life = std::exchange(lives_[bag.value], {});
  live_.add(life.first, life.last + 1, -life.bytes);
}

bool LiveBytes::admits(BagId bag, std::size_t first, std::size_t last, BagId gone) {
  Life& life = lives_[bag.value];
  const Life freed = gone ? lives_[gone.value] : Life{};
  const Life longer = life.bytes == 0 ? life : Life{std::min(life.first, first), std::max(life.last, last), life.bytes};
  const std::array added{std::pair{longer.first, life.first}, std::pair{life.last + 1, longer.last + 1}};
  // Only the steps that the longer life adds can rise above the peak, and there `gone` no longer counts.
  live_.add(freed.first, freed.last + 1, -freed.bytes);
  const bool fits = std::ranges::all_of(added, [&](const auto& steps) {
    return steps.first == steps.second || live_.maximum(steps.first, steps.second) + life.bytes <= peak_;
  });
  live_.add(freed.first, freed.last + 1, freed.bytes);
  if (!fits) return false;
  for (const auto& [begin, end] : added) live_.add(begin, end, life.bytes);
  life = longer;
  if (gone) release(gone);
  return true;
}

}  // namespace passlens::passes
