#include "core/ir/Dependences.h"

#include <algorithm>

#include "core/ir/Queries.h"

namespace passlens {
namespace {

/// Updates of variables and resources keep their order, and are no dependences in this sense.
std::vector<InstrId> writersOfOperands(const Module& module, InstrId instr) {
  std::vector<InstrId> writers;
  for (const BagId bag : bagsRead(module, instr)) {
    if (module[bag].role != BagRole::Temporary) continue;
    for (const InstrId writer : updaters(module, bag)) {
      const auto* eval = std::get_if<Eval>(&module[writer].body);
      if (module.position(writer) && (!eval || std::ranges::count(eval->updates, bag) == 0)) writers.push_back(writer);
    }
  }
  return writers;
}

}  // namespace

SortedProgram sortProgram(const Module& module) {
  enum class Mark : std::uint8_t { New, OnPath, Placed };
  struct Visit {
    InstrId instr;
    std::vector<InstrId> needs;
  };

  SortedProgram sorted;
  std::vector<Mark> marks(module.idLimit<Instr>(), Mark::New);
  std::vector<Visit> path;
  const auto enter = [&](InstrId instr) {
    marks[instr.value] = Mark::OnPath;
    path.push_back({instr, writersOfOperands(module, instr)});
  };
  for (const InstrId start : module.program()) {
    if (marks[start.value] == Mark::New) enter(start);
    while (!path.empty()) {
      Visit& visit = path.back();
      if (visit.needs.empty()) {
        marks[visit.instr.value] = Mark::Placed;
        sorted.order.push_back(visit.instr);
        path.pop_back();
        continue;
      }
      const InstrId needed = visit.needs.back();
      visit.needs.pop_back();
      if (marks[needed.value] == Mark::New) {
        enter(needed);
      } else if (marks[needed.value] == Mark::OnPath) {
        for (; sorted.cycle.empty() || sorted.cycle.back() != needed; path.pop_back()) {
          sorted.cycle.push_back(path.back().instr);
        }
        return sorted;
      }
    }
  }
  return sorted;
}

}  // namespace passlens
