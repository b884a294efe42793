#pragma once

#include "passes/Pass.h"

namespace passlens::passes {

/// Makes the entry module, whose shapes are settled and for one item, compute several items at once. `isBatched` says
/// which inputs get a row for each; their first axis is 1. An output whose first axis is not 1 gains an axis.
///
/// Converters fold an axis of 1 into others, drop it, and average over it, so no axis can be trusted to be the batch.
/// Instead every tensor that depends on those inputs holds its items one after another in memory, and each operator is
/// rewritten to keep them apart. Throws InvalidInput, naming an operator for which there is no such rewrite.
void carryBatch(PassContext& context, const std::vector<bool>& isBatched, std::int64_t items);

}  // namespace passlens::passes
