#pragma once

#include "runtime/Backend.h"

namespace passlens::runtime {

/// Runs one call that has bytes for all its inputs, apart from any model. Its outputs need only types and quantisation.
/// Throws Unsupported if the back end declines it, InvalidInput as shape rules and kernels do, and Cancelled.
std::vector<Tensor> evaluate(OpCall call, Backend& backend, const std::stop_token& stop = {});

}  // namespace passlens::runtime
