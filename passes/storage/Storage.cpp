#include "passes/storage/Storage.h"

#include <algorithm>

#include "core/ir/Data.h"
#include "passes/graph/Dataflow.h"

namespace passlens::passes {

bool isAddressable(const Bag& bag) {
  return bytesOf(bag.type) > 0 && bag.type != ElementType::Resource && !bag.sparsity && bag.encoding.empty();
}

bool isDead(const Module& module, BagId bag) { return !isNeeded(module, bag) && !isInput(module, bag); }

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

bool replaceUsesBy(Editor& editor, EntityRef consumer, ObjectId from, ObjectId to) {
  const Module& module = editor.module();
  if (const OpId id = consumer.as<Op>()) {
    if (std::ranges::count(module[id].operands, Operand{.use = from}) == 0) return false;
    editor.update(id, [&](Op& op) { std::ranges::replace(op.operands, Operand{.use = from}, Operand{.use = to}); });
    return true;
  }
  const auto* copy = safe_cast<Copy>(&module[consumer.as<Instr>()]);
  if (!copy || copy->from != from) return false;
  editor.update(consumer.as<Instr>(), [&](Instr& changed) { std::get<Copy>(changed.body).from = to; });
  return true;
}

void replaceUsesIn(Editor& editor, InstrId instr, ObjectId from, ObjectId to) {
  const Module& module = editor.module();
  if (const auto* eval = safe_cast<Eval>(&module[instr])) {
    for (const OpId op : subtree(module, eval->root)) replaceUsesBy(editor, op, from, to);
  } else {
    replaceUsesBy(editor, instr, from, to);
  }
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
  if (module.entity().edgesTo(old).empty()) editor.destroy(old);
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
  replaceUsesIn(editor, instr, id, twin);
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
