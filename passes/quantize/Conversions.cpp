#include "passes/quantize/Conversions.h"

#include "core/ir/Data.h"
#include "core/ir/Queries.h"
#include "core/support/Error.h"
#include "passes/graph/Builder.h"

namespace passlens::passes::quantize {

ObjectId integerSourceOf(const Module& module, ObjectId tensor) {
  const std::optional<Producer> found = producerOf(module, tensor);
  if (!found || found->operation.kind != OpKind::Dequantize) return {};
  const ObjectId source = found->operation.input(0);
  const Object& integers = module[source];
  const bool isSigned = integers.type == ElementType::Int8 || integers.type == ElementType::Int16;
  return isSigned && integers.isQuantized() && !integers.isPerChannel() && isSteady(module, source) ? source
                                                                                                    : ObjectId();
}

ObjectId addTwin(Editor& editor, ObjectId tensor, const TensorSpec& spec) {
  const Object& old = editor.module()[tensor];
  const ObjectId twin = editor.addTemporary(spec, fmt::format("{}/{}", old.name, nameOf(spec.type)), old.origins);
  if (!old.standIn.empty()) editor.update(twin, [&](Object& object) { object.standIn = old.standIn; });
  return twin;
}

InstrId addConversion(Editor& editor, ObjectId source, ObjectId result, Origins origins) {
  Operation conversion =
      operationOf(isFloat(editor.module()[result].type) ? OpKind::Dequantize : OpKind::Quantize, {source});
  conversion.outputs = {result};
  return editor.addEval(conversion, std::move(origins));
}

ObjectId convertedFor(Editor& editor, InstrId reader, ObjectId tensor, const Grid& grid) {
  const Module& module = editor.module();
  const ObjectId integers = integerSourceOf(module, tensor);
  const ObjectId source = integers ? integers : tensor;
  if (integers && Grid::of(module[integers]) == grid) return integers;
  for (const EntityRef use : consumers(module, source)) {
    const InstrId instr = parent(module, use);
    const std::optional<Operation> other = matchOperation(module, instr);
    if (!other || other->kind != OpKind::Quantize || Grid::of(module[other->outputs[0]]) != grid) continue;
    if (inProgramOrder(module, std::array{instr, reader}).front() == instr) return other->outputs[0];
  }
  const ObjectId converted = addTwin(editor, source, grid.specLike(module[source]));
  editor.insertBefore(reader, addConversion(editor, source, converted, module[reader].origins));
  return converted;
}

void quantizeInPlace(Editor& editor, ObjectId tensor, const Grid& grid, InstrId writer) {
  const Module& module = editor.module();
  if (hasReaders(module, module[tensor].bag)) {
    const ObjectId twin = addTwin(editor, tensor, module[tensor]);
    editor.replaceUses(tensor, twin);
    if (writer) {
      editor.insertAfter(writer, addConversion(editor, tensor, twin, module[writer].origins));
    } else {
      editor.prepend(module.blocks().front(), addConversion(editor, tensor, twin, {}));
    }
  }
  retype(editor, tensor, grid.type, grid.specLike(module[tensor]).quantization);
}

void dropTwinIfUnread(Editor& editor, ObjectId tensor) {
  const Module& module = editor.module();
  const std::optional<Producer> found = module.find(tensor) ? producerOf(module, tensor) : std::nullopt;
  if (found && found->operation.kind == OpKind::Dequantize && !isNeeded(module, module[tensor].bag))
    eraseWithOperands(editor, found->instr);
}

}  // namespace passlens::passes::quantize
