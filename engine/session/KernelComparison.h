#pragma once

#include "runtime/Backend.h"
#include "runtime/BackendRegistry.h"

namespace passlens::engine {

/// What one back end would make of an instruction.
struct KernelChoice {
  BackendId backend;
  std::string refusal;  ///< Why it cannot run it; empty if it can.
  runtime::KernelReport report;
};

/// One entry for each back end that can be chosen. It may pack weights, so keep it off the GUI thread.
std::vector<KernelChoice> compareKernels(const Module& module, InstrId instr,
                                         const runtime::BackendOptions& options = {});

}  // namespace passlens::engine
