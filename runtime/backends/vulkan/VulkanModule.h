#pragma once

#include "runtime/backends/vulkan/device/ConstantStore.h"
#include "runtime/phases/Accelerator.h"

namespace passlens::runtime::vulkan {

/// The module, the traits and the constants must outlive the result.
std::unique_ptr<DeviceModule> loadModule(const Module& module, BackendId self, const Adapter& adapter,
                                         const std::shared_ptr<Device>& device, const Traits& traits,
                                         ConstantStore& constants);

}  // namespace passlens::runtime::vulkan
