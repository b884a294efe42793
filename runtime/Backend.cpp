#include "runtime/Backend.h"

namespace passlens::runtime {

KernelReport Backend::report(const OpCall& call) {
  const std::unique_ptr<Kernel> kernel = prepare(call);
  return {kernel->description(), kernel->geometry(), {}, kernel->scratchBytes(), kernel->packedBytes()};
}

std::optional<std::string> Backend::declineGroup(const Module& /*module*/, std::span<const InstrId> /*members*/) {
  return "it runs no operators as one";
}

}  // namespace passlens::runtime
