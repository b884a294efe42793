// The Vulkan devices of this machine.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "runtime/BackendRegistry.h"

namespace passlens::runtime::vulkan {

/// Those that can run the shaders, the best first. BackendOptions::gpu counts positions in this list.
/// Throws Unsupported with the reason if there is none.
std::vector<DeviceInfo> listDevices();

/// The device that a BackendOptions::gpu names. Throws Unsupported if there is none.
DeviceInfo chosenDevice(const std::string& choice);

/// What the Khronos validation layer has reported since the last call. The layer is on, with its synchronisation
/// checks, if the environment variable PASSLENS_VULKAN_VALIDATE is set when Vulkan is first used. Unless it is "quiet",
/// the messages also go to standard error.
std::vector<std::string> takeValidationMessages();

}  // namespace passlens::runtime::vulkan
