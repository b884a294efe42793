#pragma once

#include <set>

#include "passes/graph/Builder.h"

namespace passlens::passes {

/// The two shapes that a tensor takes whose items lie one after another. For 2 items of [12,64] they are [24,64] and
/// [2,12,64]. The first keeps the rank, but suits only an operator that leaves the first axis alone.
enum class BatchForm : std::uint8_t { Stacked, ExtraAxis };

Shape batchedShape(Shape ofOneItem, std::int64_t items, BatchForm form);

/// The tensors of a module that is being batched.
struct BatchedTensors {
  const Module ofOneItem;  ///< The module as it was.
  std::int64_t items;
  std::set<ObjectId> batched;
  std::set<ObjectId> interleaved;  ///< Those behind a SpaceToBatchND, whose items take turns along the first axis.
};

/// The operation that does for each item what the Eval did for one, with its results still as they were. Reshapes and
/// constants that it needs are added in front. Throws InvalidInput if there is none.
Operation batchedOperation(Editor& editor, InstrId instr, const BatchedTensors& tensors);

}  // namespace passlens::passes
