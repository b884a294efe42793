#pragma once

#include "runtime/backends/reference/KernelTable.h"

namespace passlens::runtime::builtin {

/// The operators that do nothing but call modules: If, While, CallOnce, StablehloCase and composites.
const reference::KernelTable& controlFlowKernels();

}  // namespace passlens::runtime::builtin
