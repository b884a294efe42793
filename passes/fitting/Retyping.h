// Moves operators from one integer type to another, one at a time.
//
// A retyped operator reads and writes twins of its tensors in the new type, with conversions around it. When the next
// operator is retyped it reads the twin directly, and the conversion between the two goes. So the model is right after
// each step, and conversions are left only at the edges of what was retyped.
#pragma once

#include "passes/graph/Dataflow.h"

namespace passlens::passes {

/// Otherwise operators pass it their tensors, so the types of its inputs and outputs must stay.
bool isCalledOnlyByUser(const Model& model, const Module& module);

struct Retyping {
  ElementType from;
  ElementType to;
  OpKind conversion;       ///< It converts in both directions.
  std::int64_t shift = 0;  ///< Is added to stored values and zero points.

  TensorSpec twinSpec(const TensorSpec& spec) const;

  /// Whether the operation reads or writes the old type, and is more than a conversion that has to stay.
  bool concerns(const Module& module, const Operation& operation) const;

  /// Gives the Eval this operation, with a twin for each tensor of the old type.
  void apply(Editor& editor, InstrId instr, Operation operation) const;

  /// Gives the new type to the inputs of a module that the user calls. Run it before the operators are retyped.
  void retypeInputs(PassContext& context, const Module& module) const;
  /// Likewise for the outputs that have twins. Run it afterwards.
  void retypeOutputs(PassContext& context, const Module& module) const;
};

}  // namespace passlens::passes
