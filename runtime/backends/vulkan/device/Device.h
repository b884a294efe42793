#pragma once

#include <atomic>
#include <mutex>

#include "runtime/backends/vulkan/Plan.h"
#include "runtime/backends/vulkan/device/Api.h"

namespace passlens::runtime::vulkan {

struct PushConstants {
  std::array<std::int32_t, kBindings> starts;  ///< Of each operand within its binding, in units of 16 bytes.
  Arguments arguments;
};

/// A buffer with memory of its own.
struct Allocation {
  std::shared_ptr<void> charge;  ///< Counts it in the MemoryTally.
  vk::UniqueDeviceMemory memory;
  vk::UniqueBuffer buffer;
};

/// A logical device with its queue and pipelines. Any thread may use it. It must outlive all that is made from it.
class Device {
public:
  explicit Device(const Adapter& adapter);

  const Adapter& adapter() const { return adapter_; }
  vk::Device handle() const { return *handle_; }
  const vk::DescriptorSetLayout& setLayout() const { return *setLayout_; }
  vk::PipelineLayout pipelineLayout() const { return *pipelineLayout_; }
  bool isLost() const { return lost_; }

  /// Compiled once, and kept as long as the device.
  vk::Pipeline pipeline(std::string_view shader, const Constants& constants);

  /// Submits the commands and waits for them.
  void run(vk::CommandBuffer commands, vk::Fence fence);

private:
  vk::UniquePipeline compile(std::string_view shader, const Constants& constants) const;

  const Adapter& adapter_;
  vk::UniqueDevice handle_;
  vk::UniqueDescriptorSetLayout setLayout_;
  vk::UniquePipelineLayout pipelineLayout_;
  std::atomic<bool> lost_ = false;

  std::mutex queueMutex_;
  vk::Queue queue_;
  std::mutex pipelineMutex_;
  std::map<std::pair<std::string_view, Constants>, vk::UniquePipeline> pipelines_;
};

}  // namespace passlens::runtime::vulkan
