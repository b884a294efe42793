#pragma once

#include "runtime/Backend.h"

namespace passlens::runtime::cpu {

/// Tuned kernels for what is hot, and the reference kernel for the rest.
std::unique_ptr<Backend> makeCpuBackend(const BackendOptions& options);

}  // namespace passlens::runtime::cpu
