// The questions and steps that edits share.
#pragma once

#include <functional>

#include "passes/graph/Builder.h"

namespace passlens::passes {

/// The object of an Input or Output. Throws InvalidInput if it has none that shows just what it shows.
ObjectId objectOf(const Module& module, EntityRef claim);

/// Throws InvalidInput if the instruction is not one operator.
Operation operationAt(const Module& module, InstrId instr);

/// The one-result operator that alone needs the object. Nothing if its result is an output.
std::optional<Producer> soleReader(const Module& module, ObjectId object);

/// Edits the object and the Inputs and Outputs on its bag alike, and keeps the bag's type and size right.
void editTensor(Editor& editor, ObjectId object, const std::function<void(View&)>& edit);
/// Gives them this type, shape and quantisation.
void setSpec(Editor& editor, ObjectId object, const TensorSpec& spec);

/// Throws InvalidInput if the name is empty, or if another tensor of the module has it.
void requireFreeName(const Module& module, std::string_view name, BagId owner);

/// Puts an operator between an input and its readers, which go on seeing a tensor like the input as it is now.
/// The input becomes the operator's first operand.
void insertAfterInput(Editor& editor, ObjectId input, Operation operation);
/// Likewise between an output and its producer. Other readers see the tensor as it is now.
void insertBeforeOutput(Editor& editor, ObjectId output, Operation operation);

/// Puts a new constant of these integers in the place of an operand, with its type.
void setIntegers(Builder& builder, Operation& operation, std::size_t slot, const Shape& values);
/// Throws InvalidInput if the operand is computed.
Shape integersAt(const Module& module, const Operation& operation, std::size_t slot);

/// The module that an operator calls, whose shapes may change with it. Throws InvalidInput if another signature than
/// that of `entry` calls it too.
ModuleId privateCallee(const Model& model, ModuleId entry, const Operation& call);

}  // namespace passlens::passes
