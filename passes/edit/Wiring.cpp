#include "passes/edit/Wiring.h"

#include <algorithm>

#include "core/ir/Naming.h"
#include "core/ir/Queries.h"
#include "core/ops/OperatorTable.h"
#include "core/support/Error.h"
#include "core/support/Text.h"
#include "core/tensor/TensorValues.h"
#include "passes/WholeModels.h"

namespace passlens::passes {
namespace {

/// A tensor like this one, to which its readers move.
ObjectId moveReadersToTwin(Editor& editor, ObjectId object) {
  const Object& old = editor.module()[object];
  const ObjectId twin = editor.addTemporary(old, old.name + "/inner");
  editor.update(twin, [&](Object& added) { added.standIn = old.standIn; });
  editor.replaceUses(object, twin);
  return twin;
}

}  // namespace

ObjectId objectOf(const Module& module, EntityRef claim) {
  const Input* input = module.find(claim.as<Input>());
  const View& view = input ? static_cast<const View&>(*input) : module[claim.as<Output>()];
  const std::vector<ObjectId> objects = dependent_objects(module, view.bag);
  if (objects.size() != 1 || !coversBag(module, view) || module[objects[0]].shape != view.shape)
    invalid("{} shares its bag with other views; edit the model before it is lowered", describe(module, claim));
  return objects[0];
}

Operation operationAt(const Module& module, InstrId instr) {
  std::optional<Operation> operation = matchOperation(module, instr);
  if (!operation) invalid("{} is not one operator; edit the model before it is lowered", describe(module, instr));
  return *std::move(operation);
}

std::optional<Producer> soleReader(const Module& module, ObjectId object) {
  const std::vector<EntityRef> uses = consumers(module, object);
  if (uses.size() != 1 || otherNeed(module, object)) return std::nullopt;
  const InstrId instr = parent(module, uses[0]);
  std::optional<Operation> operation = matchOperation(module, instr);
  if (!operation || operation->outputs.size() != 1 || isOutput(module, module[operation->outputs[0]].bag))
    return std::nullopt;
  return Producer{instr, *std::move(operation)};
}

void editTensor(Editor& editor, ObjectId object, const std::function<void(View&)>& edit) {
  const Module& module = editor.module();
  const BagId bag = module[object].bag;
  editor.update(object, std::cref(edit));
  for (const InputId input : inputsOn(module, bag)) editor.update(input, std::cref(edit));
  for (const OutputId output : outputsOn(module, bag)) editor.update(output, std::cref(edit));
  editor.update(bag, [&](Bag& storage) {
    storage.type = module[object].type;
    storage.size = module[object].count();
  });
}

void setSpec(Editor& editor, ObjectId object, const TensorSpec& spec) {
  editTensor(editor, object, [&](View& view) {
    if (view.shape != spec.shape) view.standIn.clear();
    static_cast<TensorSpec&>(view) = spec;
  });
}

void requireFreeName(const Module& module, std::string_view name, BagId owner) {
  require(!name.empty(), "a name cannot be empty");
  for (const ObjectId object : module.all<Object>()) {
    if (module[object].name == name && module[object].bag != owner)
      invalid("{} has that name already", describe(module, object));
  }
}

void insertAfterInput(Editor& editor, ObjectId input, Operation operation) {
  const Module& module = editor.module();
  if (isOutput(module, module[input].bag)) invalid("{} is an output too", describe(module, input));
  if (!hasReaders(module, module[input].bag)) return dropUnused(editor, operation.inputs);
  operation.outputs = {moveReadersToTwin(editor, input)};
  operation.inputs.insert(operation.inputs.begin(), input);
  editor.prepend(module.blocks().front(), editor.addEval(operation));
}

void insertBeforeOutput(Editor& editor, ObjectId output, Operation operation) {
  const Module& module = editor.module();
  const InstrId last = producer(module, output);
  if (!last) invalid("no operator computes {}", describe(module, output));
  operationAt(module, last);
  const ObjectId twin = moveReadersToTwin(editor, output);
  editor.update(last, [&](Instr& instr) { std::ranges::replace(std::get<Eval>(instr.body).results, output, twin); });
  operation.inputs.insert(operation.inputs.begin(), twin);
  operation.outputs = {output};
  editor.insertAfter(last, editor.addEval(operation));
}

void setIntegers(Builder& builder, Operation& operation, std::size_t slot, const Shape& values) {
  const Object& old = builder.module()[operation.inputs.at(slot)];
  Shape shape = old.shape;
  if (old.count() != std::ssize(values))
    shape = old.rank() == 2 ? Shape{std::ssize(values) / shape[1], shape[1]} : Shape{std::ssize(values)};
  operation.inputs[slot] =
      builder.constant(fromRealValues({old.type, shape}, std::vector<double>(values.begin(), values.end())));
}

Shape integersAt(const Module& module, const Operation& operation, std::size_t slot) {
  std::optional<Shape> values = constantIntegers(module, operation.input(slot));
  require(values.has_value(), "its operand `{}` is computed, and would have to change",
          infoOf(operation.kind).inputRole(slot)->name);
  return *std::move(values);
}

ModuleId privateCallee(const Model& model, ModuleId entry, const Operation& call) {
  const ModuleId callee = calledModules(call.attributes).at(0);
  for (const Signature& other : model.info().signatures) {
    require(other.module == entry || !modulesCalledFrom(model, other.module).contains(callee),
            "the signature {} calls its subgraph too; keep one signature first", quote(other.key));
  }
  return callee;
}

}  // namespace passlens::passes
