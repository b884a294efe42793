#pragma once

#include "runtime/FusionRules.h"
#include "runtime/backends/cpu/Routine.h"
#include "runtime/phases/HostBackend.h"

namespace passlens::runtime::cpu {

const FusionRules& stripRules();

/// A sum goes into the store of the product before it, and what then remains runs in strips. Null if it cannot.
std::unique_ptr<FusedKernel> fuseRoutines(std::vector<FusedCall> calls, Machine machine);

}  // namespace passlens::runtime::cpu
