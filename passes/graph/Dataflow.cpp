#include "passes/graph/Dataflow.h"

#include <algorithm>

#include "core/ir/Casting.h"
#include "core/ir/Data.h"
#include "core/ir/Naming.h"
#include "core/ir/Queries.h"
#include "core/ops/OperatorTable.h"

namespace passlens::passes {
namespace {

std::vector<ObjectId> objectsOf(const Module& module, InstrId instr) {
  std::vector<ObjectId> objects = objectsWritten(module, instr);
  const auto* eval = safe_cast<Eval>(&module[instr]);
  std::ranges::copy(eval ? uses(module, eval->root) : objectsRead(module, instr), std::back_inserter(objects));
  return objects;
}

}  // namespace

bool ownsItsBag(const Module& module, ObjectId id) {
  const Object& object = module[id];
  if (!coversBag(module, object) || module[object.bag].role != BagRole::Temporary) return false;
  return std::ranges::all_of(module.entity().edgesTo(object.bag), [&](const Edge& edge) {
    if (const Output* output = module.find(edge.other.as<Output>())) return coversBag(module, *output);
    return edge.kind == EdgeKind::Claim || edge.other == id;
  });
}

std::optional<Producer> producerOf(const Module& module, ObjectId object) {
  const InstrId instr = producer(module, object);
  if (!module.position(instr) || !ownsItsBag(module, object)) return std::nullopt;
  // The results are counted first, since matching copies them, and an Unpack may have thousands.
  const auto* eval = safe_cast<Eval>(&module[instr]);
  std::optional<Operation> operation = eval && eval->results.size() == 1 ? matchOperation(module, instr) : std::nullopt;
  if (!operation) return std::nullopt;
  return Producer{instr, *std::move(operation)};
}

std::optional<std::string> otherNeed(const Module& module, ObjectId object) {
  if (isOutput(module, module[object].bag)) return "is a model output";
  if (std::ranges::equal_range(module.entity().edgesTo(object), EdgeKind::Use, {}, &Edge::kind).size() > 1)
    return "is also read elsewhere";
  return std::nullopt;
}

bool isNeeded(const Module& module, BagId bag) {
  return hasReaders(module, bag) || isOutput(module, bag) || module[bag].role == BagRole::Variable;
}

bool isSteady(const Module& module, ObjectId object) { return module[module[object].bag].role != BagRole::Variable; }

bool isPure(const Module& module, InstrId instr) {
  const auto* eval = safe_cast<Eval>(&module[instr]);
  if (!eval) return true;
  return eval->updates.empty() && std::ranges::none_of(subtree(module, eval->root), [&](OpId op) {
           return infoOf(module[op].kind).sideEffects || infoOf(module[op].kind).category == OpCategory::Control;
         });
}

bool hasOtherActivation(const Operation& operation) {
  const std::string_view name = operation.attributes.text("fused_activation_function");
  return !name.empty() && name != "NONE";
}

bool isPlainConstant(const Module& module, ObjectId id) {
  const Object& object = module[id];
  if (!isConstant(module, object) || !coversBag(module, object) || module[object.bag].sparsity ||
      module.entity().edgesTo(object.bag).size() != 1) {
    return false;
  }
  return std::ranges::none_of(module.entity().edgesTo(id), [&](const Edge& use) {
    const Op* op = module.find(use.other.as<Op>());
    return op && std::ranges::count(op->blockScales, id) + std::ranges::count(op->intermediates, id) > 0;
  });
}

std::optional<Tensor> floatConstant(const Module& module, ObjectId object) {
  if (module[object].type != ElementType::Float32 || module[module[object].bag].sparsity) return std::nullopt;
  return constantValue(module, module[object]);
}

std::optional<std::vector<std::int64_t>> constantIntegers(const Module& module, ObjectId object) {
  const std::optional<Tensor> value =
      object && isInteger(module[object].type) ? constantValue(module, module[object]) : std::nullopt;
  return value ? std::optional(TensorRef::constantOf(*value).integers()) : std::nullopt;
}

ObjectId addIntegerConstant(Editor& editor, std::span<const std::int64_t> values, std::string name) {
  const std::vector<std::int32_t> narrow(values.begin(), values.end());
  return editor.addConstant(makeTensor(ElementType::Int32, {std::ssize(values)}, narrow), std::move(name),
                            ObjectKind::Tensor);
}

void dropUnused(Editor& editor, std::span<const ObjectId> objects) {
  const Module& module = editor.module();
  for (const ObjectId id : objects) {
    if (!module.find(id) || !module.entity().edgesTo(id).empty()) continue;
    const BagId bag = module[id].bag;
    if (isInput(module, bag) || isOutput(module, bag)) continue;
    editor.destroy(id);
    if (bag && module.entity().edgesTo(bag).empty()) editor.destroy(bag);
  }
}

void eraseWithOperands(Editor& editor, InstrId instr) {
  const std::vector<ObjectId> objects = objectsOf(editor.module(), instr);
  editor.erase(instr);
  dropUnused(editor, objects);
}

void inheritOrigins(Editor& editor, InstrId heir, InstrId from) {
  editor.update(heir,
                [&](Instr& instr) { instr.origins = mergeOrigins(instr.origins, editor.module()[from].origins); });
}

bool eraseIfUnread(Editor& editor, InstrId instr, InstrId heir) {
  const Module& module = editor.module();
  if (std::ranges::any_of(bagsWritten(module, instr), [&](BagId bag) { return isNeeded(module, bag); })) return false;
  inheritOrigins(editor, heir, instr);
  eraseWithOperands(editor, instr);
  return true;
}

void rewire(Editor& editor, InstrId instr, const Operation& operation, InstrId bypassed) {
  const Module& module = editor.module();
  const std::vector<ObjectId> before = objectsOf(module, instr);
  editor.setOperation(instr, operation);
  if (bypassed) eraseIfUnread(editor, bypassed, instr);
  dropUnused(editor, before);
}

void absorb(Editor& editor, InstrId keeper, Operation fused, InstrId absorbed) {
  const std::vector<ObjectId> operands = objectsRead(editor.module(), absorbed);
  fused.outputs = objectsWritten(editor.module(), absorbed);
  inheritOrigins(editor, keeper, absorbed);
  editor.erase(absorbed);
  rewire(editor, keeper, fused);
  dropUnused(editor, operands);
}

std::optional<std::string> obstacleToSkipping(const Module& module, ObjectId source, ObjectId result) {
  if (!sameQuantization(module[source], module[result])) return "its result is quantised differently from its input";
  if (!ownsItsBag(module, result)) return "its result shares its bag with other views";
  if (!isSteady(module, source)) return "its input is a variable, which may change before the result is read";
  if (!isOutput(module, module[result].bag)) return std::nullopt;
  if (!producerOf(module, source) || isOutput(module, module[source].bag)) {
    return "its result is a model output, which needs an operator of its own here";
  }
  return std::nullopt;
}

void skip(Editor& editor, InstrId instr, ObjectId source, ObjectId result) {
  const Module& module = editor.module();
  if (!isOutput(module, module[result].bag)) {
    editor.replaceUses(result, source);
    return eraseWithOperands(editor, instr);
  }
  const Producer before = *producerOf(module, source);
  const std::vector<ObjectId> operands = objectsRead(module, instr);
  editor.replaceUses(source, result);
  absorb(editor, before.instr, before.operation, instr);
  dropUnused(editor, operands);
}

}  // namespace passlens::passes
