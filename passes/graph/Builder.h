#pragma once

#include "passes/graph/Dataflow.h"

namespace passlens::passes {

/// An operation without results yet, whose other attributes are at their defaults.
Operation operationOf(OpKind kind, std::vector<ObjectId> inputs, std::initializer_list<Attribute> attributes = {});

/// Why the operation cannot be spelt out in float32 operators.
std::optional<std::string> obstacleToDecomposing(const Module& module, const Operation& operation);

/// Writes the float32 operators that are to take the place of a one-result Eval, in front of it.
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

  /// Turns the replaced Eval into the last of the operators, followed by the activation.
  void finish(Operation last, Activation activation = Activation::None);

private:
  std::string nextName(std::string_view role);

  Editor* editor_;
  InstrId replaced_;
  ObjectId result_;
  int serial_ = 0;
};

}  // namespace passlens::passes
