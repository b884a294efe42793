#include "passes/fitting/Retyping.h"

#include <algorithm>

#include "core/ir/Data.h"
#include "core/ir/Naming.h"
#include "core/ir/Queries.h"
#include "core/support/Error.h"
#include "core/tensor/TensorValues.h"
#include "passes/graph/Builder.h"

namespace passlens::passes {
namespace {

bool isTwinOf(const Retyping& retyping, const TensorSpec& twin, const TensorSpec& old) {
  return old.type == retyping.from && twin.type == retyping.to && sameQuantization(twin, retyping.twinSpec(old));
}

/// The operator that makes the object from its twin, if there is one.
std::optional<Producer> conversionFromTwin(const Retyping& retyping, const Module& module, ObjectId object) {
  std::optional<Producer> found = producerOf(module, object);
  if (!found || found->operation.kind != retyping.conversion) return std::nullopt;
  const ObjectId twin = found->operation.input(0);
  return isTwinOf(retyping, module[twin], module[object]) && isSteady(module, twin) ? found : std::nullopt;
}

InstrId addConversion(const Retyping& retyping, Editor& editor, ObjectId source, ObjectId result,
                      Origins origins = {}) {
  Operation conversion = operationOf(retyping.conversion, {source});
  conversion.outputs = {result};
  return editor.addEval(conversion, std::move(origins));
}

std::string nameWithType(const Object& object, ElementType type) {
  return fmt::format("{}/{}", object.name, nameOf(type));
}

ObjectId addTwin(const Retyping& retyping, Editor& editor, const Object& old) {
  const ObjectId twin = editor.addTemporary(retyping.twinSpec(old), nameWithType(old, retyping.to), old.origins);
  editor.update(twin, [&](Object& object) { object.standIn = old.standIn; });
  return twin;
}

ObjectId twinToRead(const Retyping& retyping, Editor& editor, InstrId reader, ObjectId object) {
  const Module& module = editor.module();
  const Object& old = module[object];
  if (const std::optional<Tensor> value = constantValue(module, old)) {
    Buffer bytes(value->count() * bytesOf(retyping.to));
    for (std::int64_t i = 0; i < value->count(); ++i)
      storeInteger(retyping.to, bytes.data(), i, storedInteger(retyping.from, value->data.data(), i) + retyping.shift);
    return editor.addConstant({retyping.twinSpec(old), std::move(bytes).freeze()}, old.name, old.kind, old.origins);
  }
  if (const auto conversion = conversionFromTwin(retyping, module, object)) return conversion->operation.input(0);
  const ObjectId twin = addTwin(retyping, editor, old);
  editor.insertBefore(reader, addConversion(retyping, editor, object, twin, module[reader].origins));
  return twin;
}

/// Removes a conversion whose two sides have come to be the same.
void skipIfNeedless(const Retyping& retyping, Editor& editor, InstrId instr) {
  const Module& module = editor.module();
  const Operation operation = matchOperation(module, instr).value();
  if (operation.kind != retyping.conversion) return;
  const ObjectId source = operation.input(0);
  const ObjectId result = operation.outputs[0];
  if (module[source].type == module[result].type && !obstacleToSkipping(module, source, result))
    skip(editor, instr, source, result);
}

void retypeInPlace(const Retyping& retyping, Editor& editor, ObjectId object) {
  const Module& module = editor.module();
  const BagId bag = module[object].bag;
  const auto retype = [&](View& view) { static_cast<TensorSpec&>(view) = retyping.twinSpec(view); };
  editor.update(bag, [&](Bag& storage) { storage.type = retyping.to; });
  editor.update(object, retype);
  for (const InputId input : inputsOn(module, bag)) editor.update(input, retype);
  for (const OutputId output : outputsOn(module, bag)) editor.update(output, retype);
}

}  // namespace

bool isCalledOnlyByUser(const Model& model, const Module& module) {
  return std::ranges::none_of(model.modules(), [&](const Module& caller) {
    return std::ranges::any_of(caller.all<Op>(), [&](OpId op) {
      return std::ranges::count(calledModules(caller[op].attributes), module.id()) > 0;
    });
  });
}

TensorSpec Retyping::twinSpec(const TensorSpec& spec) const {
  TensorSpec twin = spec;
  twin.type = to;
  if (shift == 0 || !spec.quantization) return twin;
  Quantization shifted = *spec.quantization;
  shifted.zeroPoints.resize(std::max(shifted.zeroPoints.size(), shifted.scales.size()), spec.zeroPoint());
  for (std::int64_t& zeroPoint : shifted.zeroPoints)
    zeroPoint = std::clamp<std::int64_t>(zeroPoint, INT32_MIN, INT32_MAX) + shift;  // A file may hold any number.
  twin.quantization = std::make_shared<Quantization>(std::move(shifted));
  return twin;
}

bool Retyping::concerns(const Module& module, const Operation& operation) const {
  if (operation.kind == conversion) {
    const Object& source = module[operation.input(0)];
    const Object& result = module[operation.outputs[0]];
    if (isTwinOf(*this, source, result)) return false;
    if (isTwinOf(*this, result, source)) return conversionFromTwin(*this, module, operation.input(0)).has_value();
  }
  const auto hasOldType = [&](ObjectId id) { return id && module[id].type == from; };
  return std::ranges::any_of(operation.inputs, hasOldType) || std::ranges::any_of(operation.outputs, hasOldType);
}

void Retyping::apply(Editor& editor, InstrId instr, Operation operation) const {
  const Module& module = editor.module();
  std::vector<InstrId> bypassed;
  for (ObjectId& input : operation.inputs) {
    if (!input || module[input].type != from) continue;
    if (const auto earlier = conversionFromTwin(*this, module, input)) bypassed.push_back(earlier->instr);
    input = twinToRead(*this, editor, instr, input);
  }
  for (ObjectId& output : operation.outputs) {
    if (!output || module[output].type != from) continue;
    const ObjectId twin = addTwin(*this, editor, module[output]);
    editor.insertAfter(instr, addConversion(*this, editor, twin, output, module[instr].origins));
    output = twin;
  }
  rewire(editor, instr, operation);
  for (const InstrId earlier : bypassed) {
    if (module.find(earlier) && !isNeeded(module, bagsWritten(module, earlier).at(0)))
      eraseWithOperands(editor, earlier);
  }
  skipIfNeedless(*this, editor, instr);
}

void Retyping::retypeInputs(PassContext& context, const Module& module) const {
  if (!isCalledOnlyByUser(context.model(), module)) return;
  for (const InputId input : InputList(module.inputs())) {
    const ObjectId object = wholeObjectOf(module, module[input].bag);
    if (!object || module[object].type != from || (shift != 0 && !module[object].isQuantized())) continue;
    if (!ownsItsBag(module, object) || isOutput(module, module[object].bag)) {
      context.rewriter.decline({module.id(), input}, "it is an output too, or shares its bag with other views");
      continue;
    }
    Change change = context.rewriter.begin({module.id(), input}, fmt::format("the caller will pass {}", nameOf(to)));
    if (hasReaders(module, module[object].bag)) {
      const ObjectId old = change.addTemporary(module[object], nameWithType(module[object], from));
      change.replaceUses(object, old);
      change.prepend(module.blocks().front(), addConversion(*this, change, object, old));
    }
    retypeInPlace(*this, change, object);
    change.commit();
  }
}

void Retyping::retypeOutputs(PassContext& context, const Module& module) const {
  if (!isCalledOnlyByUser(context.model(), module)) return;
  for (const OutputId output : OutputList(module.outputs())) {
    const ObjectId object = wholeObjectOf(module, module[output].bag);
    if (!object || module[object].type != from) continue;
    const std::optional<Producer> last = conversionFromTwin(*this, module, object);
    if (!last || hasReaders(module, module[object].bag)) {
      context.rewriter.decline({module.id(), output},
                               fmt::format("an operator that stays {} writes or reads it", nameOf(from)));
      continue;
    }
    Change change = context.rewriter.begin({module.id(), output}, fmt::format("the caller will get {}", nameOf(to)));
    retypeInPlace(*this, change, object);
    skipIfNeedless(*this, change, last->instr);
    change.commit();
  }
}

}  // namespace passlens::passes
