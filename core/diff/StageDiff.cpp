#include "core/diff/StageDiff.h"

#include <algorithm>

#include "core/ir/Queries.h"
#include "core/support/Error.h"
#include "core/support/Text.h"
#include "core/text/Printer.h"

namespace passlens {
namespace {

template <class Entity>
void diffTable(const Module& before, const Module& after, StageDiff& diff) {
  after.entities().table<Entity>().forEachDifference(before.entities().table<Entity>(), [&](std::uint32_t index) {
    const Id<Entity> id{index};
    diff[{after.id(), id}] = !before.find(id)  ? DiffKind::Added
                             : !after.find(id) ? DiffKind::Removed
                                               : DiffKind::Changed;
    if constexpr (std::is_same_v<Entity, Op>) {
      if (const InstrId instr = parent(after, id)) diff.emplace(Location{after.id(), instr}, DiffKind::Changed);
    }
  });
}

void diffModule(const Module& before, const Module& after, StageDiff& diff) {
  diffTable<Bag>(before, after, diff);
  diffTable<Object>(before, after, diff);
  diffTable<Instr>(before, after, diff);
  diffTable<Op>(before, after, diff);
  diffTable<Block>(before, after, diff);
  diffTable<Input>(before, after, diff);
  diffTable<Output>(before, after, diff);
  after.entities().table<Position>().forEachDifference(before.entities().table<Position>(), [&](std::uint32_t index) {
    const Position* was = before.position({index});
    const Position* now = after.position({index});
    if (!was || !now || was->block != now->block) diff.emplace(Location{after.id(), InstrId{index}}, DiffKind::Changed);
  });
}

/// Orders instructions of two stages on one scale: a removed one keeps its place behind its earlier neighbour.
std::vector<EntityRef> inProgramOrder(const Module& before, const Module& after, std::vector<EntityRef> instrs) {
  const ProgramOrder earlier(before);
  const ProgramOrder later(after);
  std::vector<InstrIndex> survivorBefore(before.idLimit<Instr>());
  InstrIndex last;
  for (const InstrId instr : before.program()) {
    if (later[instr].valid()) last = later[instr];
    survivorBefore[instr.value] = last;
  }
  std::ranges::stable_sort(instrs, {}, [&](EntityRef entity) {
    const InstrId instr = entity.as<Instr>();
    if (later[instr].valid() || !earlier[instr].valid()) return std::pair(later[instr], InstrIndex{});
    return std::pair(survivorBefore[instr.value], earlier[instr]);
  });
  return instrs;
}

void appendLines(const Module& before, const Module& after, EntityRef entity, std::vector<DiffLine>& lines) {
  std::string was = before.contains(entity) ? printEntity(before, entity) : "";
  std::string now = after.contains(entity) ? printEntity(after, entity) : "";
  if (was == now) {
    const Position* from = before.position(entity.as<Instr>());
    const Position* to = after.position(entity.as<Instr>());
    if (!from || !to || from->block == to->block) return;
    was += "  // in " + label(from->block);
    now += "  // in " + label(to->block);
  }
  if (!was.empty()) lines.push_back({'-', {after.id(), entity}, std::move(was)});
  if (!now.empty()) lines.push_back({'+', {after.id(), entity}, std::move(now)});
}

}  // namespace

StageDiff diffStages(const Model& before, const Model& after) {
  StageDiff diff;
  for (const Module& module : after.modules()) diffModule(before[module.id()], module, diff);
  return diff;
}

std::vector<DiffLine> diffLines(const Model& before, const Model& after, const StageDiff& diff) {
  std::vector<DiffLine> lines;
  for (auto entry = diff.begin(); entry != diff.end();) {
    const Module& was = before[entry->first.module];
    const Module& now = after[entry->first.module];
    std::vector<EntityRef> instrs;
    std::vector<EntityRef> others;
    for (; entry != diff.end() && entry->first.module == now.id(); ++entry) {
      const EntityRef entity = entry->first.entity;
      // An op shows in its instruction's line, unless it is the root of a free tree.
      const auto isInTree = [&](const Module& stage) { return !stage.entities().edgesTo(entity).empty(); };
      if (entity.kind == EntityKind::Op && (isInTree(was) || isInTree(now))) continue;
      (entity.kind == EntityKind::Instr ? instrs : others).push_back(entity);
    }
    lines.push_back({'@', {now.id(), {}}, fmt::format("module {} {}", now.id().value, quote(now.name()))});
    if (instrs.size() > 1) instrs = inProgramOrder(was, now, std::move(instrs));
    for (const EntityRef entity : instrs) appendLines(was, now, entity, lines);
    for (const EntityRef entity : others) appendLines(was, now, entity, lines);
  }
  return lines;
}

std::string diffText(const Model& before, const Model& after) {
  std::string text;
  for (const DiffLine& line : diffLines(before, after, diffStages(before, after))) {
    text += fmt::format("{} {}\n", line.mark, line.text);
  }
  return text;
}

}  // namespace passlens
