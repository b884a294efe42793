#pragma once

#include "core/ir/Operation.h"

namespace passlens {

/// The top of a tree, read as an operator plus bias plus activation. Its operands may be trees of their own.
struct Fusion {
  OpId main;
  Activation activation = Activation::None;
  std::vector<Operand> operands;  ///< In the operator table's order, bias included. A Load is given as its Use.
};

Fusion readFusion(const Module& module, OpId top);

/// An object as an operand of a call, with its bytes if it is a constant whose elements lie in order.
TensorRef operandOf(const Module& module, ObjectId object);

}  // namespace passlens
