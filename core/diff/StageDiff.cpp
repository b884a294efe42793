#include "core/diff/StageDiff.h"

#include <algorithm>
#include <set>

#include "core/diff/SameWork.h"
#include "core/diff/TensorDiff.h"
#include "core/ir/Queries.h"
#include "core/support/Error.h"
#include "core/support/Text.h"
#include "core/text/Printer.h"

namespace passlens {
namespace {

// Whether two rows differ in no more than names and indices, which another file is free to change.

bool isAlike(const Bag& a, const Bag& b) {
  const auto facts = [](const Bag& bag) {
    return std::tie(bag.type, bag.size, bag.role, bag.encoding, bag.lowerInfo, bag.slot, bag.dataOffset, bag.data);
  };
  return facts(a) == facts(b) && (a.sparsity && b.sparsity ? *a.sparsity == *b.sparsity : a.sparsity == b.sparsity);
}

bool isAlikeView(const View& a, const View& b) {
  return a.bag == b.bag && a.layout == b.layout && sameSpec(a, b) && diffSpecs(a, b).empty();
}

bool isAlike(const Object& a, const Object& b) { return a.kind == b.kind && isAlikeView(a, b); }
bool isAlike(const Arg& a, const Arg& b) { return a.offsets == b.offsets && isAlikeView(a, b); }
bool isAlike(const Block& a, const Block& b) { return a.backend == b.backend; }

bool isAlike(const Op& a, const Op& b) {
  return a.kind == b.kind && a.attributes == b.attributes && a.operands == b.operands &&
         a.intermediates == b.intermediates;
}

bool isAlike(const Instr& a, const Instr& b) {
  return doSameWork(a, b) && a.backend == b.backend && a.fallbackReason == b.fallbackReason && a.packed == b.packed;
}

/// A module that only the other stage has counts as empty.
const Module& moduleOf(const Model& model, ModuleId id) {
  static const Module kEmpty;
  return id.value < model.modules().size() ? model[id] : kEmpty;
}

template <class Entity>
void diffTable(ModuleId module, const Module& before, const Module& after, StageDiff& diff) {
  after.entities().table<Entity>().forEachDifference(before.entities().table<Entity>(), [&](std::uint32_t index) {
    const Id<Entity> id{index};
    if (before.find(id) && after.find(id) && isAlike(before[id], after[id])) return;
    diff[{module, id}] = !before.find(id) ? DiffKind::Added : !after.find(id) ? DiffKind::Removed : DiffKind::Changed;
    if constexpr (std::is_same_v<Entity, Op>) {
      if (const InstrId instr = parent(after, id)) diff.emplace(Location{module, instr}, DiffKind::Changed);
    }
  });
}

void diffModule(ModuleId module, const Module& before, const Module& after, StageDiff& diff) {
  diffTable<Bag>(module, before, after, diff);
  diffTable<Object>(module, before, after, diff);
  diffTable<Instr>(module, before, after, diff);
  diffTable<Op>(module, before, after, diff);
  diffTable<Block>(module, before, after, diff);
  diffTable<Input>(module, before, after, diff);
  diffTable<Output>(module, before, after, diff);
  after.entities().table<Position>().forEachDifference(before.entities().table<Position>(), [&](std::uint32_t index) {
    const Position* was = before.position({index});
    const Position* now = after.position({index});
    if (!was || !now || was->block != now->block) diff.emplace(Location{module, InstrId{index}}, DiffKind::Changed);
  });
}

/// Orders instructions of two stages on one scale: a removed one keeps its place behind its earlier neighbour.
std::vector<EntityRef> inOneOrder(const Module& before, const Module& after, std::span<const EntityRef> instrs) {
  std::vector<EntityRef> ordered;
  std::vector<InstrId> removed;
  std::set<InstrId> placed;
  for (const EntityRef entity : instrs) {
    const InstrId instr = entity.as<Instr>();
    if (after.position(instr)) {
      placed.insert(instr);
    } else if (before.position(instr)) {
      removed.push_back(instr);
    } else {
      ordered.push_back(entity);
    }
  }
  std::map<InstrId, InstrId> survivorBefore;
  std::map<InstrId, std::vector<InstrId>> followers;
  for (const InstrId instr : inProgramOrder(before, removed)) {
    const InstrId previous = before.position(instr)->previous;
    followers[survivorBefore[instr] = after.position(previous) ? previous : survivorBefore[previous]].push_back(instr);
  }
  std::ranges::copy(followers[InstrId{}], std::back_inserter(ordered));
  followers.erase(InstrId{});
  std::set<InstrId> marks = placed;
  for (const auto& entry : followers) marks.insert(entry.first);
  for (const InstrId mark : inProgramOrder(after, std::vector(marks.begin(), marks.end()))) {
    if (placed.contains(mark)) ordered.emplace_back(mark);
    std::ranges::copy(followers[mark], std::back_inserter(ordered));
  }
  return ordered;
}

void appendLines(const Module& before, const Module& after, const Location& where, std::vector<DiffLine>& lines) {
  const EntityRef entity = where.entity;
  std::string was = before.contains(entity) ? printEntity(before, entity) : "";
  std::string now = after.contains(entity) ? printEntity(after, entity) : "";
  if (was == now) {
    const Position* from = before.position(entity.as<Instr>());
    const Position* to = after.position(entity.as<Instr>());
    if (!from || !to || from->block == to->block) return;
    was += "  // in " + label(from->block);
    now += "  // in " + label(to->block);
  }
  if (!was.empty()) lines.push_back({'-', where, std::move(was)});
  if (!now.empty()) lines.push_back({'+', where, std::move(now)});
}

}  // namespace

StageDiff diffStages(const Model& before, const Model& after) {
  StageDiff diff;
  for (ModuleId id{0}; id.value < std::max(before.modules().size(), after.modules().size()); ++id.value)
    diffModule(id, moduleOf(before, id), moduleOf(after, id), diff);
  return diff;
}

std::vector<DiffLine> diffLines(const Model& before, const Model& after, const StageDiff& diff) {
  std::vector<DiffLine> lines;
  for (auto entry = diff.begin(); entry != diff.end();) {
    const ModuleId module = entry->first.module;
    const Module& was = moduleOf(before, module);
    const Module& now = moduleOf(after, module);
    std::vector<EntityRef> instrs;
    std::vector<EntityRef> others;
    for (; entry != diff.end() && entry->first.module == module; ++entry) {
      const EntityRef entity = entry->first.entity;
      // An op shows in its instruction's line, unless it is the root of a free tree.
      const auto isInTree = [&](const Module& stage) { return !stage.entities().edgesTo(entity).empty(); };
      if (entity.kind == EntityKind::Op && (isInTree(was) || isInTree(now))) continue;
      (entity.kind == EntityKind::Instr ? instrs : others).push_back(entity);
    }
    lines.push_back({'@', {module, {}}, fmt::format("module {} {}", module.value, quote(now.name()))});
    if (instrs.size() > 1) instrs = inOneOrder(was, now, instrs);
    for (const EntityRef entity : instrs) appendLines(was, now, {module, entity}, lines);
    for (const EntityRef entity : others) appendLines(was, now, {module, entity}, lines);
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
