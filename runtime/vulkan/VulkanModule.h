#pragma once

#include "runtime/executor/Accelerator.h"
#include "runtime/vulkan/device/ConstantStore.h"

namespace passlens::runtime::vulkan {

/// The module, the traits and the constants must outlive the result.
std::unique_ptr<DeviceModule> loadModule(const Module& module, const std::shared_ptr<Device>& device,
                                         const Traits& traits, ConstantStore& constants);

}  // namespace passlens::runtime::vulkan
