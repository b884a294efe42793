#include "runtime/Backend.h"

#include "core/support/Error.h"
#include "runtime/builtin/ControlFlow.h"
#include "runtime/cpu/CpuBackend.h"
#include "runtime/reference/KernelTable.h"
#include "runtime/vulkan/VulkanBackend.h"

namespace passlens::runtime {

KernelReport Backend::report(const OpCall& call) {
  const std::unique_ptr<Kernel> kernel = prepare(call);
  return {kernel->description(), kernel->geometry(), {}, kernel->scratchBytes(), kernel->packedBytes()};
}

std::unique_ptr<Backend> makeBackend(BackendKind kind, const BackendOptions& options) {
  switch (kind) {
    case BackendKind::Builtin:
      return reference::makeTableBackend(builtin::controlFlowKernels());
    case BackendKind::Reference:
      return reference::makeTableBackend(reference::referenceKernels());
    case BackendKind::Cpu:
      return cpu::makeCpuBackend(options);
    case BackendKind::Vulkan:
      return vulkan::makeVulkanBackend(options);
  }
  unsupported("PassLens has no {} back end; choose cpu or reference", nameOf(kind));
}

}  // namespace passlens::runtime
