#pragma once

#include "runtime/Backend.h"
#include "runtime/backends/vulkan/Traits.h"

namespace passlens::runtime::vulkan {

/// Throws Unsupported with the reason if there is no such device. Tests pass `traits` that the device can meet, to try
/// the tiles that another device would get.
std::unique_ptr<Backend> makeVulkanBackend(const BackendOptions& options, const std::optional<Traits>& traits = {});

}  // namespace passlens::runtime::vulkan
