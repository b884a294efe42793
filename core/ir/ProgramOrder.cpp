#include <algorithm>
#include <deque>
#include <set>

#include "core/ir/Queries.h"

namespace passlens {

ProgramOrder::ProgramOrder(const Module& module) : places_(module.idLimit<Instr>()) {
  InstrIndex place{0, 0};
  for (const BlockId block : module.blocks()) {
    for (const InstrId instr : module.instrs(block)) {
      places_[instr.value] = place;
      ++place.instr;
    }
    place = {place.block + 1, 0};
  }
}

std::vector<InstrId> inProgramOrder(const Module& module, std::span<const InstrId> instrs) {
  if (instrs.empty()) return {};
  std::set<InstrId> left(instrs.begin() + 1, instrs.end());
  std::deque<InstrId> near{instrs[0]};
  for (InstrId up = instrs[0], down = instrs[0]; !left.empty() && (up || down);) {
    if (up && left.erase(up = module.position(up)->previous)) near.push_front(up);
    if (down && left.erase(down = module.position(down)->next)) near.push_back(down);
  }
  if (left.empty()) return {near.begin(), near.end()};
  std::vector<InstrId> sorted(instrs.begin(), instrs.end());
  const ProgramOrder order(module);
  std::ranges::sort(sorted, {}, [&](InstrId id) { return order[id]; });
  return sorted;
}

}  // namespace passlens
