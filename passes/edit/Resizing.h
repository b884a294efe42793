#pragma once

#include "passes/Pass.h"

namespace passlens::passes {

/// Gives the inputs of the entry module, whose shapes are settled, these shapes of the same ranks. It rewrites the
/// targets of Reshapes and Resizes, the windows of global pools, and the like. Throws
/// InvalidInput, naming an operator that cannot take the new size.
void carryNewSizes(PassContext& context, const std::vector<Shape>& inputShapes);

}  // namespace passlens::passes
