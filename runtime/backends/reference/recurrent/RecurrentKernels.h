#pragma once

#include "runtime/backends/reference/KernelTable.h"

namespace passlens::runtime::reference::recurrent {

/// With float activations, and float or 8-bit weights.
void addFloatKernels(KernelTable& table);
void addIntegerKernels(KernelTable& table);

}  // namespace passlens::runtime::reference::recurrent
