#include "runtime/reference/KernelTable.h"

namespace passlens::runtime::reference {

void addStructuralKernels(KernelTable& /*table*/) {}

}  // namespace passlens::runtime::reference
