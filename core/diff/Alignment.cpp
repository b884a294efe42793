#include "core/diff/Alignment.h"

#include "core/diff/ModuleMatch.h"
#include "core/ir/Casting.h"
#include "core/ir/Editor.h"
#include "core/ir/Renumber.h"
#include "core/ops/OperatorTable.h"

namespace passlens {
namespace {

OpId belowActivation(const Module& module, OpId top) {
  const Op& op = module[top];
  return activationOf(op.kind) && !op.operands.empty() ? op.operands[0].part : top;
}

/// From the ids of the later module to those that its entities get.
class Renumbering {
public:
  /// Keeps every id.
  explicit Renumbering(const Module& now) : now_(now) { giveUnusedIds(Module()); }

  explicit Renumbering(const ModuleMatch& match) : now_(match.after.module()) {
    const Module& was = match.before.module();
    for (const auto& [a, b] : match.operators.pairs())
      pairInstrs(was, match.before.nodes()[a].instr, match.after.nodes()[b].instr);
    for (const auto& [a, b] : match.objects.pairs()) {
      const ObjectId before{static_cast<std::uint32_t>(a)};
      const ObjectId after{static_cast<std::uint32_t>(b)};
      pair(was, before, after);
      pair(was, was[before].bag, now_[after].bag);
    }
    for (const auto& [a, b] : match.interface.inputs.pairs()) pair(was, was.inputs()[a], now_.inputs()[b]);
    for (const auto& [a, b] : match.interface.outputs.pairs()) pair(was, was.outputs()[a], now_.outputs()[b]);
    for (std::size_t i = 0; i < std::min(was.blocks().size(), now_.blocks().size()); ++i)
      pair(was, was.blocks()[i], now_.blocks()[i]);
    giveUnusedIds(was);
  }

  /// An id that names nothing stays so.
  template <class Entity>
  Id<Entity> operator()(Id<Entity> id) const {
    const Table& table = tables_[static_cast<std::size_t>(kKindOf<Entity>)];
    return now_.find(id) ? Id<Entity>{table.ids[id.value]} : Id<Entity>{};
  }

private:
  struct Table {
    std::vector<std::uint32_t> ids;
    std::vector<bool> isTaken;  ///< By the earlier module's ids.
  };

  template <class Entity>
  Table& tableOf(const Module& was) {
    Table& table = tables_[static_cast<std::size_t>(kKindOf<Entity>)];
    table.ids.resize(now_.idLimit<Entity>(), Id<Entity>::kNone);
    table.isTaken.resize(was.idLimit<Entity>());
    return table;
  }

  template <class Entity>
  bool pair(const Module& was, Id<Entity> before, Id<Entity> after) {
    Table& table = tableOf<Entity>(was);
    if (!was.find(before) || !now_.find(after) || table.isTaken[before.value] || (*this)(after)) return false;
    table.isTaken[before.value] = true;
    table.ids[after.value] = before.value;
    return true;
  }

  void pairInstrs(const Module& was, InstrId before, InstrId after) {
    pair(was, before, after);
    const auto* a = safe_cast<Eval>(&was[before]);
    const auto* b = safe_cast<Eval>(&now_[after]);
    if (!a || !b || !was.find(a->root) || !now_.find(b->root)) return;
    // The trees may differ at the top, by an activation or a bias.
    std::vector<std::pair<OpId, OpId>> pending{{mainOp(was, *a), mainOp(now_, *b)},
                                               {belowActivation(was, a->root), belowActivation(now_, b->root)},
                                               {a->root, b->root}};
    while (!pending.empty()) {
      const auto [x, y] = pending.back();
      pending.pop_back();
      if (!was.find(x) || !now_.find(y) || was[x].kind != now_[y].kind || !pair(was, x, y)) continue;
      for (std::size_t i = 0; i < std::min(was[x].operands.size(), now_[y].operands.size()); ++i)
        pending.emplace_back(was[x].operands[i].part, now_[y].operands[i].part);
    }
  }

  template <class... Entities>
  void giveUnusedIdsTo(const Module& was) {
    (
        [&] {
          std::uint32_t next = was.idLimit<Entities>();
          for (std::uint32_t& id : tableOf<Entities>(was).ids) id = id == Id<Entities>::kNone ? next++ : id;
        }(),
        ...);
  }

  void giveUnusedIds(const Module& was) { giveUnusedIdsTo<Bag, Object, Op, Instr, Block, Input, Output>(was); }

  const Module& now_;
  std::array<Table, static_cast<std::size_t>(EntityKind::Output) + 1> tables_;
};

template <class Entity>
void copyAll(const Module& was, const Module& now, const Renumbering& ids, Editor& editor) {
  // Later passes must not reuse the id of anything that was removed.
  if (const Id<Entity> last{was.idLimit<Entity>() - 1}) {
    editor.addAt(last, Entity{});
    editor.destroy(last);
  }
  for (const Id<Entity> id : now.all<Entity>()) {
    Entity entity = now[id];
    if constexpr (requires { renumber(ids, entity); }) renumber(ids, entity);
    editor.addAt(ids(id), std::move(entity));
  }
}

template <class... Entities>
void copyModule(const Module& was, const Module& now, const Renumbering& ids, Editor& editor) {
  (copyAll<Entities>(was, now, ids, editor), ...);
  Outline outline = now.outline();
  renumber(ids, outline.blocks, outline.inputs, outline.outputs);
  editor.setOutline(std::move(outline));
  for (const BlockId block : now.blocks()) {
    for (const InstrId instr : now.instrs(block)) editor.append(ids(block), ids(instr));
  }
}

void renumberMentions(ModelInfo& info, ModuleId module, const Renumbering& ids) {
  for (Signature& signature : info.signatures) {
    if (signature.module != module) continue;
    for (auto& entry : signature.inputs) renumber(ids, entry.arg);
    for (auto& entry : signature.outputs) renumber(ids, entry.arg);
  }
  for (Diagnostic& fault : info.readFaults) {
    if (fault.where.module != module) continue;
    const EntityRef entity = fault.where.entity;
    fault.where.entity = entity.as<Instr>() ? EntityRef(ids(entity.as<Instr>())) : ids(entity.as<Object>());
  }
}

}  // namespace

Model alignedWith(const Model& earlier, const Model& later) {
  ModelBuilder builder(later.modules().size());
  builder.info() = later.info();
  for (const Module& now : later.modules()) {
    const bool isNew = now.id().value >= earlier.modules().size();
    const Renumbering ids = isNew ? Renumbering(now) : Renumbering(ModuleMatch(earlier, now.id(), later, now.id()));
    Editor editor = builder.edit(now.id());
    copyModule<Bag, Object, Op, Instr, Block, Input, Output>(isNew ? Module() : earlier[now.id()], now, ids, editor);
    renumberMentions(builder.info(), now.id(), ids);
  }
  return std::move(builder).finish();
}

}  // namespace passlens
