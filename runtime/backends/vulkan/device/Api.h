// Vulkan-Hpp, without the parts that we do not use. It takes seconds to compile, so only the sources in this folder,
// which are compiled as one unit, may include this header or Device.h.
#pragma once

#define VK_NO_PROTOTYPES  // Functions are looked up at run time, so that the program starts without Vulkan.
#define VULKAN_HPP_ENABLE_DYNAMIC_LOADER_TOOL 0
#define VULKAN_HPP_NO_CONSTRUCTORS
#define VULKAN_HPP_NO_SETTERS
#define VULKAN_HPP_NO_SPACESHIP_OPERATOR
#define VULKAN_HPP_NO_TO_STRING
#define VULKAN_HPP_NO_EXCEPTIONS  // check() throws our own instead.
#define VULKAN_HPP_ASSERT_ON_RESULT(condition)
#include <vulkan/vulkan.hpp>

#include "runtime/backends/vulkan/Devices.h"
#include "runtime/backends/vulkan/device/Adapters.h"

namespace passlens::runtime::vulkan {

/// A physical device that can run the shaders.
struct Adapter {
  vk::PhysicalDevice handle;
  DeviceInfo info;
  Traits traits;
  vk::PhysicalDeviceLimits limits;
  vk::PhysicalDeviceMemoryProperties memory;
  std::uint64_t allocationBytes = 0;  ///< The largest single allocation.
  std::uint32_t queueFamily = 0;
  std::uint32_t timestampBits = 0;
  std::string identity;    ///< Changes with the device and with its driver.
  bool validated = false;  ///< Whether the validation layer is on.
};

/// Throws an Error that says what went wrong while doing `what`: "allocating memory".
void check(vk::Result result, std::string_view what);

template <class Value>
Value check(vk::ResultValue<Value> made, std::string_view what = "preparing to run") {
  // A call that failed leaves its handle undefined, so that must not be destroyed.
  if constexpr (requires { made.value.release(); }) {
    if (made.result != vk::Result::eSuccess) made.value.release();
  }
  check(made.result, what);
  return std::move(made.value);
}

}  // namespace passlens::runtime::vulkan
