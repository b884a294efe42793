#include "runtime/cpu/CpuBackend.h"

#include "runtime/reference/KernelTable.h"

namespace passlens::runtime::cpu {

std::unique_ptr<Backend> makeCpuBackend(const BackendOptions& /*options*/) {
  return reference::makeTableBackend(reference::referenceKernels());
}

}  // namespace passlens::runtime::cpu
