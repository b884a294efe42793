#pragma once

#include "passes/graph/Dataflow.h"

namespace passlens::passes {

/// An operation without results yet, whose other attributes are at their defaults.
Operation operationOf(OpKind kind, std::vector<ObjectId> inputs, std::initializer_list<Attribute> attributes = {});

/// Why the operation cannot be spelt out in float32 operators.
std::optional<std::string> obstacleToDecomposing(const Module& module, const Operation& operation);

/// Writes the operators that are to take the place of an Eval, in front of it. Their results are float32, unless a
/// function says otherwise.
class Builder {
public:
  Builder(Editor& editor, InstrId replaced);

  const Module& module() const { return editor_->module(); }

  ObjectId emit(Operation operation, const Shape& shape);
  ObjectId emit(OpKind kind, std::vector<ObjectId> inputs, const Shape& shape);
  ObjectId reals(const std::vector<float>& values, const Shape& shape);
  ObjectId number(float value) { return reals({value}, {}); }
  ObjectId integers(const Shape& values);
  /// Over axes that stay with extent 1.
  ObjectId reduce(OpKind kind, ObjectId source, const Shape& axes);
  /// `size` may hold -1 for the whole of a dynamic axis.
  ObjectId slice(ObjectId source, const Shape& begin, const Shape& size);

  ObjectId emitAs(Operation operation, const TensorSpec& result);
  /// The result has the type and quantisation of `like`.
  ObjectId emitLike(ObjectId like, Operation operation, const Shape& shape);
  /// For any type. It emits nothing for a constant, or for a source that has the shape already.
  ObjectId reshape(ObjectId source, const Shape& shape);
  ObjectId constant(const Tensor& value);

  /// Turns the replaced Eval into the last of the operators, followed by the activation.
  void finish(Operation last, Activation activation = Activation::None);
  /// Ends the replacement with one value for each result of the Eval, which is reshaped to fit it.
  void finishWith(const std::vector<ObjectId>& values);

private:
  std::string nextName(std::string_view role);

  Editor* editor_;
  InstrId replaced_;
  ObjectId result_;
  ObjectId lastEmitted_;
  int serial_ = 0;
};

}  // namespace passlens::passes
