// How the rest of the back end reaches a device. It sees only names here, so that it need not parse vulkan.hpp.
#pragma once

#include <memory>
#include <string>

#include "runtime/backends/vulkan/Traits.h"

namespace passlens::runtime::vulkan {

struct Adapter;
class Device;

/// The adapter that a BackendOptions::gpu names. Starts Vulkan if need be, and throws Unsupported with the reason if
/// there is no such adapter.
const Adapter& chooseAdapter(const std::string& choice);
Traits traitsOf(const Adapter& adapter);

/// The one device that all threads share for this adapter. One that was lost is replaced.
std::shared_ptr<Device> openDevice(const Adapter& adapter);
/// Writes the device's compiled pipelines to the user's cache, for later processes, if there are new ones.
void savePipelines(Device& device);

}  // namespace passlens::runtime::vulkan
