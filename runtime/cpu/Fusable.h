// What the `cpu` back end can run together, for the passes that form fused groups.
#pragma once

#include "core/ops/OpCall.h"

namespace passlens::runtime::cpu {

/// Whether each element of the result comes from one element of each input.
bool isElementwise(OpKind kind);

/// Why a product cannot add the other operand of `sum`, which reads its result, as it stores. Nothing if it can.
std::optional<std::string> obstacleToAdding(const OpCall& product, const OpCall& sum);

/// Whether the kernel for a call that is not declined can compute its result a strip at a time, and has enough rows.
bool runsInStrips(const OpCall& call);

}  // namespace passlens::runtime::cpu
