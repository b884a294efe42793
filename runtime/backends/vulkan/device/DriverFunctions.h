#pragma once

#include <vulkan/vulkan_core.h>

namespace passlens::runtime::vulkan {

/// Entries of Vulkan-Hpp's dispatcher, which tests replace to simulate a faulty driver.
struct DriverFunctions {
  PFN_vkAllocateMemory& allocateMemory;
  PFN_vkQueueSubmit& queueSubmit;
  PFN_vkCmdPipelineBarrier& cmdPipelineBarrier;
};
DriverFunctions driverFunctions();

}  // namespace passlens::runtime::vulkan
