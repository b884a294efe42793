// How entities are named to users. All results are printable.
#pragma once

#include "core/ir/Model.h"

namespace passlens {

/// "Conv2D", or a custom operator's own name.
std::string opName(const Op& op);

/// The name of an instruction's main operator, or "Copy", "Permute" or "Shuffle".
std::string instrName(const Module& module, InstrId instr);

/// The name from the file, or the label if it has none.
std::string displayName(const Module& module, EntityRef entity);

/// For messages, with the file's own indices: `operator 3 (Conv2D)`, `tensor 7 "conv/weights"`.
std::string describe(const Module& module, EntityRef entity);

}  // namespace passlens
