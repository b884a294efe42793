#pragma once

#include "runtime/Backend.h"

namespace passlens::passes {

/// What one back end would make of an instruction.
struct KernelChoice {
  BackendKind backend = BackendKind::Cpu;
  std::string refusal;  ///< Why it cannot run it; empty if it can.
  runtime::KernelReport report;
};

/// One entry for each of reference, cpu and vulkan. It may pack weights, so keep it off the GUI thread.
std::vector<KernelChoice> compareKernels(const Module& module, InstrId instr,
                                         const runtime::BackendOptions& options = {});

}  // namespace passlens::passes
