// Measurements for a scheduler. Each is the least of a few runs, in seconds.
#pragma once

#include "core/ops/OpCall.h"
#include "runtime/BackendOptions.h"

namespace passlens::runtime::vulkan {

/// The device's time for a call whose tensors are already there. Inputs without bytes count as zeros.
/// Throws Unsupported if the back end declines the call.
double timeCall(const OpCall& call, const BackendOptions& options);

/// The host's time for moving so many bytes to or from the device, the submission and the wait included.
double timeTransfer(std::uint64_t bytes, const BackendOptions& options);

}  // namespace passlens::runtime::vulkan
