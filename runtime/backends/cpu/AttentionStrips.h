// Float attention as one kernel. For each head it packs the keys and values, and then takes a strip of queries through
// both products and all that lies between them, in one aligned buffer. Transposes around it become strides.
#pragma once

#include "runtime/backends/cpu/Routine.h"
#include "runtime/phases/HostBackend.h"

namespace passlens::runtime::cpu {

/// Null unless the calls are: any Transposes of the queries, keys and values; a BatchMatMul; any binary operators on
/// its scores; a Softmax; a BatchMatMul; and perhaps a Transpose.
std::unique_ptr<FusedKernel> fuseAttention(const std::vector<FusedCall>& calls, Machine machine);

}  // namespace passlens::runtime::cpu
