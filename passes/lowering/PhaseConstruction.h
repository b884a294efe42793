#pragma once

#include "core/ir/Module.h"

namespace passlens::passes {

/// Whether each block is a phase that its back end can run, and no fusion is still only proposed. The phases need not
/// be the longest possible, as `phase-construction` makes them.
bool hasItsPhases(const Module& module);

}  // namespace passlens::passes
