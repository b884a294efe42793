#include "passes/Pass.h"

#include <algorithm>

#include "core/ir/Casting.h"
#include "core/ir/FusedGroups.h"
#include "core/support/Error.h"
#include "passes/Walks.h"

namespace passlens::passes {
namespace {

template <class Entity>
bool isShared(const Module& a, const Module& b) {
  bool same = true;
  a.entity().table<Entity>().forEachDifference(b.entity().table<Entity>(), [&](std::uint32_t) { same = false; });
  return same;
}

}  // namespace

std::string_view nameOf(Exactness exactness) {
  constexpr std::array<std::string_view, 3> kNames{"exact", "within rounding", "lossy"};
  return kNames[static_cast<std::size_t>(exactness)];
}

void OperandPass::run(PassContext& context) const {
  for (const Module& module : context.model().modules()) {
    for (const BagId id : module.all<Bag>()) {
      throwIfStopped(context.stop);
      if (const Bag* bag = module.find(id); bag && wants(*bag)) callback({context, module, id});
    }
  }
}

void OperationPass::run(PassContext& context) const {
  for (const Module& module : context.model().modules()) {
    for (const InstrId id : module.program()) {
      throwIfStopped(context.stop);
      const auto* eval = safe_cast<Eval>(module.find(id));
      if (!eval || !wants(module[id])) continue;
      if (!kinds_.empty() && std::ranges::count(kinds_, module[mainOp(module, *eval)].kind) == 0) continue;
      if (const std::optional<Operation> operation = matchOperation(module, id))
        callback({context, module, id}, *operation);
    }
  }
}

void forEachInstr(PassContext& context, const Module& module, const std::function<void(const Site<Instr>&)>& visit,
                  Direction direction) {
  std::vector<InstrId> program = module.program();
  if (direction == Direction::Backwards) std::ranges::reverse(program);
  for (const InstrId instr : program) {
    throwIfStopped(context.stop);
    if (module.position(instr)) visit({context, module, instr});
  }
}

void forEachInstr(PassContext& context, const std::function<void(const Site<Instr>&)>& visit, Direction direction) {
  for (const Module& module : context.model().modules()) forEachInstr(context, module, visit, direction);
}

std::optional<Operation> matchOneOf(const Site<Instr>& site, std::span<const OpKind> kinds) {
  const auto* eval = safe_cast<Eval>(&site.module[site.id]);
  if (!eval || std::ranges::count(kinds, site.module[mainOp(site.module, *eval)].kind) == 0) return std::nullopt;
  return matchOperation(site.module, site.id);
}

void proposeFusion(Editor& editor, InstrId eval, std::int64_t number) {
  editor.update(mainOp(editor.module(), cast<Eval>(editor.module()[eval])),
                [&](Op& op) { op.attributes = op.attributes.with(kFusionAttribute, number); });
}

void dropPlan(Editor& editor) {
  const Module& module = editor.module();
  for (const BlockId id : module.all<Block>()) {
    if (module[id].backend) editor.set(id, Block{});
  }
  for (const InstrId id : module.all<Instr>()) {
    if (module[id].packed.empty() && !module[id].group) continue;
    if (module[id].group && isa<Eval>(module[id])) proposeFusion(editor, id, *fusionOf(module, id));
    editor.update(id, [](Instr& instr) {
      instr.packed.clear();
      instr.group = {};
    });
  }
  for (const BagId id : module.all<Bag>()) {
    if (!module[id].slot && !module[id].dataOffset) continue;
    editor.update(id, [](Bag& bag) {
      bag.slot.reset();
      bag.dataOffset.reset();
    });
  }
  const auto dropOffsets = [&](const auto& ids) {
    for (const auto id : ids) {
      if (module[id].offsets) editor.update(id, [](Arg& arg) { arg.offsets.reset(); });
    }
  };
  dropOffsets(module.entity().input().ids());
  dropOffsets(module.entity().output().ids());
}

void dropLowering(Editor& editor) {
  dropPlan(editor);
  const Module& module = editor.module();
  for (const InstrId id : module.all<Instr>()) {
    if (module[id].backend || !module[id].fallbackReason.empty())
      editor.set(id, Instr{module[id].body, module[id].origins});
  }
  for (const BagId id : module.all<Bag>()) {
    if (module[id].lowerInfo) editor.update(id, [](Bag& bag) { bag.lowerInfo.reset(); });
  }
}

Model withoutLowering(const Model& model) {
  Rewriter rewriter(model, "");
  for (const Module& module : model.modules()) {
    Change change = rewriter.begin({module.id()}, "");
    dropLowering(change);
    change.commit();
  }
  return rewriter.model();
}

void applyPass(const IPass& pass, PassContext& context) {
  const Model before = context.model();
  context.arguments = pass.arguments();
  pass.run(context);
  if (pass.keepsPlan()) return;
  for (const Module& module : context.model().modules()) {
    if (module.id().value >= before.modules().size()) break;  // The pass has added it.
    const Module& old = before[module.id()];
    if (isShared<Bag>(old, module) && isShared<Object>(old, module) && isShared<Op>(old, module) &&
        isShared<Instr>(old, module) && isShared<Position>(old, module) && isShared<Output>(old, module)) {
      continue;
    }
    Change change = context.rewriter.begin({module.id()}, "the earlier lowering no longer holds");
    (pass.keepsLowering() ? dropPlan : dropLowering)(change);
    change.commit();
  }
}

}  // namespace passlens::passes
