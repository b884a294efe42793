#include "passes/graph/Builder.h"

#include "core/ir/Data.h"
#include "core/ir/Queries.h"
#include "core/ops/BuiltinOptions.h"
#include "core/ops/OperatorTable.h"
#include "core/support/Error.h"

namespace passlens::passes {

Operation operationOf(OpKind kind, std::vector<ObjectId> inputs, std::initializer_list<Attribute> attributes) {
  Operation operation{kind, defaultAttributes(kind), std::move(inputs)};
  for (const auto& [name, value] : attributes) operation.attributes = operation.attributes.with(name, value);
  return operation;
}

std::optional<std::string> obstacleToDecomposing(const Module& module, const Operation& operation) {
  for (const std::vector<ObjectId>* objects : {&operation.inputs, &operation.outputs}) {
    for (const ObjectId id : *objects) {
      if (id && module[id].type != ElementType::Float32)
        return "it is not float32, and the parts would round differently";
      if (id && !module[id].ranked) return "its rank is dynamic";
    }
  }
  return std::nullopt;
}

Builder::Builder(Editor& editor, InstrId replaced)
    : editor_(&editor), replaced_(replaced), result_(objectsWritten(editor.module(), replaced).at(0)) {}

std::string Builder::nextName(std::string_view role) {
  return fmt::format("{}/{}_{}", module()[result_].name, role, serial_++);
}

ObjectId Builder::emitAs(Operation operation, const TensorSpec& result) {
  lastEmitted_ = editor_->addTemporary(result, nextName(nameOf(operation.kind)));
  operation.outputs = {lastEmitted_};
  editor_->insertBefore(replaced_, editor_->addEval(operation));
  return lastEmitted_;
}

ObjectId Builder::emitLike(ObjectId like, Operation operation, const Shape& shape) {
  return emitAs(std::move(operation), {module()[like].type, shape, module()[like].quantization});
}

ObjectId Builder::emit(Operation operation, const Shape& shape) {
  return emitAs(std::move(operation), {ElementType::Float32, shape});
}

ObjectId Builder::emit(OpKind kind, std::vector<ObjectId> inputs, const Shape& shape) {
  return emit(operationOf(kind, std::move(inputs)), shape);
}

ObjectId Builder::reals(const std::vector<float>& values, const Shape& shape) {
  return constant(makeTensor(ElementType::Float32, shape, values));
}

ObjectId Builder::constant(const Tensor& value) {
  return editor_->addConstant(value, nextName("constant"), ObjectKind::Tensor);
}

ObjectId Builder::reshape(ObjectId source, const Shape& shape) {
  if (module()[source].shape == shape) return source;
  if (std::optional<Tensor> value = constantValue(module(), module()[source])) {
    value->shape = shape;
    return constant(*value);
  }
  return emitLike(source, operationOf(OpKind::Reshape, {source, integers(shape)}), shape);
}

ObjectId Builder::integers(const Shape& values) { return addIntegerConstant(*editor_, values, nextName("constant")); }

ObjectId Builder::reduce(OpKind kind, ObjectId source, const Shape& axes) {
  Shape shape = module()[source].shape;
  for (const std::int64_t axis : axes) shape.at(axis) = 1;
  return emit(operationOf(kind, {source, integers(axes)}, {{"keep_dims", true}}), shape);
}

ObjectId Builder::slice(ObjectId source, const Shape& begin, const Shape& size) {
  return emit(OpKind::Slice, {source, integers(begin), integers(size)}, size);
}

void Builder::finish(Operation last, Activation activation) {
  if (infoOf(last.kind).clamps) {
    last.activation = activation;
  } else if (activation != Activation::None) {
    last = operationOf(opKindOf(activation), {emit(last, module()[result_].shape)});
  }
  last.outputs = {result_};
  rewire(*editor_, replaced_, last);
}

void Builder::finishWith(const std::vector<ObjectId>& values) {
  const std::vector<ObjectId> results = objectsWritten(module(), replaced_);
  const auto reshapeInto = [&](std::size_t slot) {
    Operation reshaping = operationOf(OpKind::Reshape, {values[slot], integers(module()[results[slot]].shape)});
    reshaping.outputs = {results[slot]};
    return reshaping;
  };
  for (std::size_t slot = 1; slot < results.size(); ++slot)
    editor_->insertBefore(replaced_, editor_->addEval(reshapeInto(slot)));
  if (values[0] != lastEmitted_ || module()[lastEmitted_].shape != module()[result_].shape)
    return finish(reshapeInto(0));

  // The last operator can write the result itself.
  Producer last = producerOf(module(), lastEmitted_).value();
  last.operation.outputs = {result_};
  rewire(*editor_, replaced_, last.operation);
  eraseWithOperands(*editor_, last.instr);
}

}  // namespace passlens::passes
