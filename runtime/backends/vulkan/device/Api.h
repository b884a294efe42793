// Vulkan's C interface, loaded at run time so that the program starts without it.
#pragma once

#define VK_NO_PROTOTYPES
#include <memory>
#include <type_traits>
#include <vector>

#include <vulkan/vulkan_core.h>

#include "runtime/backends/vulkan/Devices.h"
#include "runtime/backends/vulkan/Traits.h"

// clang-format off
#define PASSLENS_VULKAN_FUNCTIONS(F) \
  F(AllocateCommandBuffers) F(AllocateDescriptorSets) F(AllocateMemory) F(BeginCommandBuffer) F(BindBufferMemory) \
  F(CmdBindDescriptorSets) F(CmdBindPipeline) F(CmdCopyBuffer) F(CmdDispatch) F(CmdFillBuffer) F(CmdPipelineBarrier) \
  F(CmdPushConstants) F(CmdResetQueryPool) F(CmdWriteTimestamp) F(CreateBuffer) F(CreateCommandPool) \
  F(CreateComputePipelines) F(CreateDescriptorPool) F(CreateDescriptorSetLayout) F(CreateDevice) F(CreateFence) \
  F(CreatePipelineLayout) F(CreateQueryPool) F(CreateShaderModule) F(DestroyBuffer) F(DestroyCommandPool) \
  F(DestroyDescriptorPool) F(DestroyDescriptorSetLayout) F(DestroyDevice) F(DestroyFence) F(DestroyPipeline) \
  F(DestroyPipelineLayout) F(DestroyQueryPool) F(DestroyShaderModule) F(EndCommandBuffer) \
  F(EnumerateDeviceExtensionProperties) F(EnumeratePhysicalDevices) F(FreeMemory) F(GetBufferMemoryRequirements) \
  F(GetDeviceQueue) F(GetPhysicalDeviceFeatures2) F(GetPhysicalDeviceMemoryProperties) F(GetPhysicalDeviceProperties) \
  F(GetPhysicalDeviceProperties2) F(GetPhysicalDeviceQueueFamilyProperties) F(GetQueryPoolResults) F(MapMemory) \
  F(QueueSubmit) F(ResetFences) F(UpdateDescriptorSets) F(WaitForFences)
// clang-format on

namespace passlens::runtime::vulkan {

struct Functions {
#define PASSLENS_DECLARE(name) PFN_vk##name name = nullptr;
  PASSLENS_VULKAN_FUNCTIONS(PASSLENS_DECLARE)
#undef PASSLENS_DECLARE
};

/// A physical device that can run the shaders.
struct Adapter {
  VkPhysicalDevice handle = nullptr;
  DeviceInfo info;
  Traits traits;
  VkPhysicalDeviceLimits limits{};
  VkPhysicalDeviceMemoryProperties memory{};
  std::uint64_t allocationBytes = 0;  ///< The largest single allocation.
  std::uint32_t queueFamily = 0;
  std::uint32_t timestampBits = 0;
  std::vector<const char*> extensions;  ///< To enable.
};

/// All three start Vulkan if need be, and throw Unsupported with the reason if it cannot be had.
const Functions& vk();
const std::vector<Adapter>& adapters();
const Adapter& chooseAdapter(const std::string& choice);

/// Throws an Error that says what went wrong while doing `what`: "allocating memory".
void check(VkResult result, std::string_view what);

/// A handle that is destroyed with its last copy.
template <class Handle>
using Owned = std::shared_ptr<std::remove_pointer_t<Handle>>;

}  // namespace passlens::runtime::vulkan
