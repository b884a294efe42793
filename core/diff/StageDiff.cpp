#include "core/diff/StageDiff.h"

#include <algorithm>
#include <set>

#include "core/diff/SameWork.h"
#include "core/diff/TensorDiff.h"
#include "core/ir/Queries.h"
#include "core/ir/Rewriter.h"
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
  return doSameWork(a, b) && a.backend == b.backend && a.fallbackReason == b.fallbackReason && a.packed == b.packed &&
         a.plainKernel == b.plainKernel && a.group == b.group;
}

/// A module that only the other stage has counts as empty.
const Module& moduleOf(const Model& model, ModuleId id) {
  static const Module kEmpty;
  return id.value < model.modules().size() ? model[id] : kEmpty;
}

/// Gathers what differs in one module.
class RowDiffer {
public:
  RowDiffer(const Model& before, const Model& after, ModuleId module, StageDiff& diff)
      : module_(module),
        before_(moduleOf(before, module)),
        after_(moduleOf(after, module)),
        diff_(diff),
        isSameFile_(before.sharesOriginWith(after)) {}

  void addAll() {
    addTables<Bag, Object, Instr, Op, Block, Input, Output>();
    after_.entity().table<Position>().forEachDifference(before_.entity().table<Position>(),
                                                        [&](std::uint32_t index) { addIfMoved({index}); });
    addReordered(before_.inputs(), after_.inputs());
    addReordered(before_.outputs(), after_.outputs());
  }

  void add(EntityRef entity) {
    addRows<Bag, Object, Instr, Op, Block, Input, Output>(entity);
    addIfMoved(entity.as<Instr>());
  }

private:
  template <class... Entities>
  void addTables() {
    (after_.entity().table<Entities>().forEachDifference(before_.entity().table<Entities>(),
                                                         [&](std::uint32_t index) { addRow(Id<Entities>{index}); }),
     ...);
  }

  template <class... Entities>
  void addRows(EntityRef entity) {
    (addRow(entity.as<Entities>()), ...);
  }

  template <class Entity>
  void addRow(Id<Entity> id) {
    const Entity* was = before_.find(id);
    const Entity* now = after_.find(id);
    if (was == now || (was && now && isAlike(*was, *now) && !isRenamed(*was, *now))) return;
    diff_[{module_, id}] = !was ? DiffKind::Added : !now ? DiffKind::Removed : DiffKind::Changed;
    if constexpr (std::is_same_v<Entity, Op>) {
      if (const InstrId instr = parent(after_, id)) diff_.emplace(Location{module_, instr}, DiffKind::Changed);
    }
  }

  template <class Entity>
  bool isRenamed(const Entity& was, const Entity& now) const {
    if constexpr (std::is_base_of_v<View, Entity>) return isSameFile_ && was.name != now.name;
    return false;
  }

  template <class Claim>
  void addReordered(const std::vector<Id<Claim>>& was, const std::vector<Id<Claim>>& now) {
    if (!isSameFile_ || !std::ranges::is_permutation(was, now)) return;
    for (std::size_t position = 0; position < now.size(); ++position) {
      if (was[position] != now[position]) diff_.emplace(Location{module_, now[position]}, DiffKind::Changed);
    }
  }

  void addIfMoved(InstrId instr) {
    const auto blockIn = [&](const Module& stage) {
      return stage.position(instr) ? stage.position(instr)->block : BlockId{};
    };
    if (blockIn(before_) != blockIn(after_)) diff_.emplace(Location{module_, instr}, DiffKind::Changed);
  }

  ModuleId module_;
  const Module& before_;
  const Module& after_;
  StageDiff& diff_;
  bool isSameFile_;  ///< Then a new name or order is somebody's intent.
};

StageDiff diffOf(const Rewrite& rewrite, const Model& before, const Model& after) {
  if (rewrite.reachesBeyondModule()) return diffStages(before, after);
  StageDiff diff;
  RowDiffer differ(before, after, rewrite.anchor.module, diff);
  for (const std::vector<EntityRef>* list : {&rewrite.added, &rewrite.removed, &rewrite.changed}) {
    for (const EntityRef entity : *list) differ.add(entity);
  }
  return diff;
}

std::string textOf(std::span<const DiffLine> lines) {
  std::string text;
  for (const DiffLine& line : lines) text += fmt::format("{} {}\n", line.mark, line.text);
  return text;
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

/// The block of an instruction, or the position of an Input or Output. Its own line does not show that.
std::string placeText(const Module& module, EntityRef entity) {
  const auto positionIn = [](const auto& list, auto id) {
    return fmt::format("  // at position {}", std::ranges::find(list, id) - list.begin());
  };
  if (entity.kind == EntityKind::Input) return positionIn(module.inputs(), entity.as<Input>());
  if (entity.kind == EntityKind::Output) return positionIn(module.outputs(), entity.as<Output>());
  const Position* position = module.position(entity.as<Instr>());
  return position ? "  // in " + label(position->block) : "";
}

void appendLines(const Module& before, const Module& after, const Location& where, std::vector<DiffLine>& lines) {
  const EntityRef entity = where.entity;
  std::string was = before.contains(entity) ? printEntity(before, entity) : "";
  std::string now = after.contains(entity) ? printEntity(after, entity) : "";
  if (was == now) {
    const std::string from = placeText(before, entity);
    const std::string to = placeText(after, entity);
    if (from.empty() || to.empty() || from == to) return;
    was += from;
    now += to;
  }
  if (!was.empty()) lines.push_back({'-', where, std::move(was)});
  if (!now.empty()) lines.push_back({'+', where, std::move(now)});
}

/// A signature is no entity, so a StageDiff does not have its names.
void appendRenamed(const Signature& was, const Signature& now, std::vector<DiffLine>& lines) {
  const auto append = [&](const std::string& start, const std::string& from, const std::string& to) {
    if (from == to) return;
    lines.push_back({'-', {was.module, {}}, start + quote(from)});
    lines.push_back({'+', {now.module, {}}, start + quote(to)});
  };
  const auto appendEntries = [&](const auto& from, const auto& to) {
    for (std::size_t i = 0; i < std::min(from.size(), to.size()); ++i) {
      if (from[i].arg == to[i].arg && from[i].name != to[i].name)
        append(fmt::format("signature {} calls {} ", quote(now.key), label(to[i].arg)), from[i].name, to[i].name);
    }
  };
  append("signature ", was.key, now.key);
  appendEntries(was.inputs, now.inputs);
  appendEntries(was.outputs, now.outputs);
}

}  // namespace

StageDiff diffStages(const Model& before, const Model& after) {
  StageDiff diff;
  for (ModuleId id{0}; id.value < std::max(before.modules().size(), after.modules().size()); ++id.value)
    RowDiffer(before, after, id, diff).addAll();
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
      const auto isInTree = [&](const Module& stage) { return !stage.entity().edgesTo(entity).empty(); };
      if (entity.kind == EntityKind::Op && (isInTree(was) || isInTree(now))) continue;
      (entity.kind == EntityKind::Instr ? instrs : others).push_back(entity);
    }
    lines.push_back({'@', {module, {}}, fmt::format("module {} {}", module.value, quote(now.name()))});
    if (instrs.size() > 1) instrs = inOneOrder(was, now, instrs);
    for (const EntityRef entity : instrs) appendLines(was, now, {module, entity}, lines);
    for (const EntityRef entity : others) appendLines(was, now, {module, entity}, lines);
  }
  const std::vector<Signature>& old = before.info().signatures;
  const std::vector<Signature>& fresh = after.info().signatures;
  if (&old != &fresh && old.size() == fresh.size() && before.sharesOriginWith(after)) {
    for (std::size_t i = 0; i < old.size(); ++i) appendRenamed(old[i], fresh[i], lines);
  }
  return lines;
}

std::string diffText(const Model& before, const Model& after) {
  return textOf(diffLines(before, after, diffStages(before, after)));
}

std::vector<std::string> diffTexts(const Model& start, std::span<const Rewrite> rewrites) {
  // Both are edited in place. A fresh copy for each rewrite would cost time in proportion to the model.
  Model before = start;
  Model after = start;
  std::vector<std::string> texts;
  for (const Rewrite& rewrite : rewrites) {
    rewrite.redo(after);
    texts.push_back(textOf(diffLines(before, after, diffOf(rewrite, before, after))));
    rewrite.redo(before);
  }
  return texts;
}

}  // namespace passlens
