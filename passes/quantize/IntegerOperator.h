// Turns one float operator into an integer one.
#pragma once

#include "core/ir/Operation.h"
#include "passes/Pass.h"

namespace passlens::passes::quantize {

/// `type` is int8 or int16, and the operator has a kernel for it. If it cannot be done, this says why, and what it has
/// edited by then must be rolled back.
std::optional<std::string> makeIntegerOperator(Editor& editor, InstrId instr, Operation operation, ElementType type);

}  // namespace passlens::passes::quantize
