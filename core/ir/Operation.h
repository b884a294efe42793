// The one matcher: reads an Eval's tree as an operator plus bias plus activation. Editor::addEval is its inverse.
#pragma once

#include "core/ir/Module.h"
#include "core/ops/OpCall.h"

namespace passlens {

/// An Eval as a file would list it.
struct Operation {
  OpKind kind = OpKind::Unknown;
  Attributes attributes;
  std::vector<ObjectId> inputs;  ///< In the operator table's order, bias included. None where one is left out.
  std::vector<ObjectId> outputs;
  Activation activation = Activation::None;
  std::vector<ObjectId> intermediates;

  ObjectId input(std::size_t slot) const { return slot < inputs.size() ? inputs[slot] : ObjectId{}; }
};

/// Nothing if the instruction is no Eval, or if its tree is more than one operator.
std::optional<Operation> matchOperation(const Module& module, InstrId instr);

/// The top of a tree, read as an operator plus bias plus activation. Its operands may be trees of their own.
struct Fusion {
  OpId main;
  Activation activation = Activation::None;
  std::vector<Operand> operands;  ///< In the operator table's order, bias included. A Load is given as its Use.
};

Fusion readFusion(const Module& module, OpId top);

/// An object as an operand of a call, with its bytes if it is a constant whose elements lie in order.
TensorRef operandOf(const Module& module, ObjectId object);

/// The op below an Eval's activation and bias; the root if it has neither.
OpId mainOp(const Module& module, const Eval& eval);

/// The operation with its tensors' specs, and with the bytes of those inputs that are constant.
OpCall callOf(const Module& module, const Operation& operation);

/// The modules that an op calls, in the order of its attributes.
std::vector<ModuleId> calledModules(const Attributes& attributes);

}  // namespace passlens
