// The cost rules that Operators.def names. They may throw InvalidInput for shapes that make no sense.
#pragma once

#include "core/ops/OperatorTable.h"

namespace passlens::costs {

constexpr CostRule none = nullptr;

std::int64_t convolution(const OpCall& call);
std::int64_t transposedConvolution(const OpCall& call);
std::int64_t fullyConnected(const OpCall& call);
std::int64_t batchMatMul(const OpCall& call);
std::int64_t recurrent(const OpCall& call);

}  // namespace passlens::costs
