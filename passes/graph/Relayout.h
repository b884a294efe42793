// The operators that can work on transposed tensors, and what that does to their arguments.
#pragma once

#include "passes/graph/Geometry.h"

namespace passlens::passes {

Permutation inverseOf(const Permutation& permutation);

/// The shape after a Transpose, or any other list with `width` entries for each axis.
Shape permuted(const Shape& perAxis, const Permutation& permutation, std::size_t width = 1);

/// The slots of the run-time operands that have the layout of the results, which have this rank. Nothing if the
/// operation cannot work in another layout with the same results.
std::optional<std::vector<std::size_t>> featureSlots(const Module& module, const Operation& operation, int rank);

/// Gives `moved` the constants and attributes that it needs to do the work of `original` on tensors that are yet to be
/// transposed by `permutation`.
void permuteArguments(Editor& editor, const Operation& original, Operation& moved, const Permutation& permutation);

}  // namespace passlens::passes
