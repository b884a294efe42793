#include "passes/storage/LiveBytes.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "core/ir/Lifetimes.h"

namespace passlens::passes {

LiveBytes::LiveBytes(const Module& module) : steps_(module.idLimit<Instr>()), lives_(module.idLimit<Bag>()) {
  const std::vector<InstrId> program = module.program();
  for (std::size_t step = 0; step < program.size(); ++step) steps_[program[step].value] = step;
  live_.resize(program.size() + 1);
  for (const Lifetime& lifetime : arenaLifetimes(module)) {
    const auto bytes = static_cast<std::int64_t>(lifetime.bytes);
    lives_[lifetime.bag.value] = {lifetime.first, lifetime.last, bytes};
    live_[lifetime.first] += bytes;
    live_[lifetime.last + 1] -= bytes;
  }
  std::partial_sum(live_.begin(), live_.end(), live_.begin());
  peak_ = std::ranges::max(live_);
}

bool LiveBytes::admitsMerging(BagId gone, BagId keeper) {
  return admits(keeper, lives_[gone.value].first, lives_[gone.value].last, gone);
}

bool LiveBytes::admitsReading(InstrId reader, BagId bag, BagId gone) {
  return admits(bag, stepOf(reader), stepOf(reader), gone);
}

void LiveBytes::release(BagId bag) {
  const Life life = std::exchange(lives_[bag.value], {});
  for (std::size_t step = life.first; step <= life.last; ++step) live_[step] -= life.bytes;
}

bool LiveBytes::admits(BagId bag, std::size_t first, std::size_t last, BagId gone) {
  Life& life = lives_[bag.value];
  const Life freed = gone ? lives_[gone.value] : Life{};
  const Life longer = life.bytes == 0 ? life : Life{std::min(life.first, first), std::max(life.last, last), life.bytes};
  const std::array added{std::pair{longer.first, life.first}, std::pair{life.last + 1, longer.last + 1}};
  for (const auto& [begin, end] : added) {
    for (std::size_t step = begin; step < end; ++step) {
      if (live_[step] + life.bytes - freed.bytesAt(step) > peak_) return false;
    }
  }
  for (const auto& [begin, end] : added) {
    for (std::size_t step = begin; step < end; ++step) live_[step] += life.bytes;
  }
  life = longer;
  if (gone) release(gone);
  return true;
}

}  // namespace passlens::passes
