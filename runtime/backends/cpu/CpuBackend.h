#pragma once

#include "runtime/Backend.h"

namespace passlens::runtime::cpu {

struct Microkernels;

/// Tuned kernels for what is hot, and the reference kernel for the rest.
std::unique_ptr<Backend> makeCpuBackend(const BackendOptions& options);
/// The same with one of instructionSets() in place of the default.
std::unique_ptr<Backend> makeCpuBackend(const BackendOptions& options, const Microkernels& instructionSet);

}  // namespace passlens::runtime::cpu
