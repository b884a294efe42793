#pragma once

#include "core/ir/Module.h"

namespace passlens {

/// Sorts distinct instructions, none of them free. For a few that lie close together it is quick in any module.
std::vector<InstrId> inProgramOrder(const Module& module, std::span<const InstrId> instrs);

}  // namespace passlens
