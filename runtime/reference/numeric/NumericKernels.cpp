#include "runtime/reference/KernelTable.h"

namespace passlens::runtime::reference {

void addNumericKernels(KernelTable& /*table*/) {}

}  // namespace passlens::runtime::reference
