#include "passes/storage/Storage.h"

#include <algorithm>

#include "core/ir/Data.h"
#include "passes/graph/Dataflow.h"

namespace passlens::passes {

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

bool isAddressable(const Bag& bag) {
  return bytesOf(bag.type) > 0 && bag.type != ElementType::Resource && !bag.sparsity && bag.encoding.empty();
}

bool isDead(const Module& module, BagId bag) {
  return module[bag].role != BagRole::Variable && !hasReaders(module, bag) && !isInput(module, bag) &&
         !isOutput(module, bag);
}

std::optional<std::string> obstacleToErasing(const Module& module, InstrId instr) {
  if (!isPure(module, instr)) return "nothing reads it, but its producer may have side effects";
  if (!std::ranges::all_of(bagsWritten(module, instr), [&](BagId bag) { return isDead(module, bag); })) {
    return "nothing reads it, but another result of its producer is needed";
  }
  return std::nullopt;
}

void setBody(Editor& editor, InstrId instr, decltype(Instr::body) body) {
  const auto* eval = safe_cast<Eval>(&editor.module()[instr]);
  const OpId tree = eval ? eval->root : OpId{};
  editor.set(instr, Instr{std::move(body), editor.module()[instr].origins});
  editor.destroyTree(tree);
}

void replaceDef(Editor& editor, ObjectId from, ObjectId to) {
  editor.update(producer(editor.module(), from), [&](Instr& instr) {
    if (auto* copy = std::get_if<Copy>(&instr.body)) {
      copy->into = to;
    } else {
      std::ranges::replace(std::get<Eval>(instr.body).results, from, to);
    }
  });
}

bool makeDenseConstant(Editor& editor, ObjectId id) {
  const Module& module = editor.module();
  const std::optional<Tensor> value = constantValue(module, module[id]);
  if (!value) return false;
  const BagId old = module[id].bag;
  const BagId bag =
      editor.add(Bag{value->type, value->count(), BagRole::Constant, value->data, {}, {}, module[old].origins});
  editor.update(id, [&](Object& object) {
    object.bag = bag;
    object.layout = {};
  });
  if (module.entities().edgesTo(old).empty()) editor.destroy(old);
  return true;
}

bool passThroughDense(Editor& editor, InstrId instr, ObjectId id) {
  const Module& module = editor.module();
  const Object& object = module[id];
  const Eval& eval = cast<Eval>(module[instr]);
  if (std::ranges::count(eval.updates, object.bag) > 0) return false;
  const ObjectId twin = editor.addTemporary(object, object.name, object.origins);
  if (producer(module, id) == instr) {
    replaceDef(editor, id, twin);
    editor.insertAfter(instr, editor.add(Instr{Copy{twin, id}, module[instr].origins}));
    return true;
  }
  for (const OpId op : subtree(module, eval.root)) {
    if (std::ranges::count(module[op].operands, Operand{.use = id}) == 0) continue;
    editor.update(op, [&](Op& user) { std::ranges::replace(user.operands, Operand{.use = id}, Operand{.use = twin}); });
  }
  editor.insertBefore(instr, editor.add(Instr{Copy{id, twin}, module[instr].origins}));
  return true;
}

std::vector<ObjectId> objectsWhere(const Module& module, InstrId eval,
                                   const std::function<bool(const Object&)>& meets) {
  std::vector<ObjectId> found;
  if (!isa<Eval>(module[eval])) return found;
  const auto consider = [&](ObjectId id) {
    if (id && meets(module[id]) && std::ranges::count(found, id) == 0) found.push_back(id);
  };
  for (const OpId op : subtree(module, cast<Eval>(module[eval]).root)) {
    for (const Operand& operand : module[op].operands) consider(operand.use);
  }
  for (const ObjectId result : cast<Eval>(module[eval]).results) consider(result);
  return found;
}

}  // namespace passlens::passes
