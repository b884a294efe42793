#pragma once

#include <cstdint>

#include "runtime/BackendOptions.h"

namespace passlens::runtime::vulkan {

/// The host's time for moving so many bytes to or from the device, the submission and the wait included.
/// It is the least of a few runs, in seconds.
double timeTransfer(std::uint64_t bytes, const BackendOptions& options);

}  // namespace passlens::runtime::vulkan
