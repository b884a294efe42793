// Copies and Shuffles on the host.
#pragma once

#include <functional>

#include "runtime/executor/ModuleMemory.h"

namespace passlens::runtime {

using PlannedMove = std::function<void()>;

/// Does what the Copy or Shuffle says, when each is called in turn.
std::vector<PlannedMove> planMoves(const Module& module, InstrId instr, ModuleMemory& memory);

}  // namespace passlens::runtime
