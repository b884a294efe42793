#pragma once

#include "runtime/cpu/Routine.h"
#include "runtime/executor/FusingBackend.h"

namespace passlens::runtime::cpu {

/// A sum goes into the store of the product before it, and what then remains runs in strips. Null if it cannot.
std::unique_ptr<FusedKernel> fuseRoutines(std::vector<FusedCall> calls, Machine machine);

}  // namespace passlens::runtime::cpu
