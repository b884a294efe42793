#pragma once

#include "runtime/reference/KernelTable.h"

namespace passlens::runtime::builtin {

/// The operators that do nothing but call modules: If, While, CallOnce, StablehloCase and composites.
const reference::KernelTable& controlFlowKernels();

}  // namespace passlens::runtime::builtin
