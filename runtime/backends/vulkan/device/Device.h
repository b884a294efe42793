#pragma once

#include <atomic>
#include <mutex>
#include <set>
#include <stop_token>

#include "runtime/backends/vulkan/Plan.h"
#include "runtime/backends/vulkan/device/Api.h"
#include "runtime/backends/vulkan/device/PipelineFile.h"

namespace passlens::runtime::vulkan {

struct PushConstants {
  std::array<std::int32_t, kBindings> starts;  ///< Of each operand within its binding, in units of 16 bytes.
  std::int32_t firstGroup;
  Arguments arguments;
};

/// A shader's name, and its constants.
using PipelineKey = std::pair<std::string, Constants>;

struct Submission {
  vk::CommandBuffer commands;
  vk::UniqueFence fence;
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

  /// Compiles those that it does not have yet, on all cores, and keeps them as long as the device.
  void compile(const std::set<PipelineKey>& keys, const std::stop_token& stop);
  /// One that compile() has made.
  vk::Pipeline pipeline(const PipelineKey& key);
  void savePipelines();

  /// Submits one after another, and waits for them. If it throws, none is still running.
  void run(std::span<const Submission> submissions, const std::stop_token& stop);

private:
  vk::UniquePipeline compileOne(const PipelineKey& key) const;
  vk::Result submit(const Submission& submission);

  const Adapter& adapter_;
  vk::UniqueDevice handle_;
  vk::UniqueDescriptorSetLayout setLayout_;
  vk::UniquePipelineLayout pipelineLayout_;
  std::atomic<bool> lost_ = false;

  std::mutex queueMutex_;
  vk::Queue queue_;
  std::mutex pipelineMutex_;
  PipelineFile file_;
  vk::UniquePipelineCache cache_;
  std::size_t savedBytes_ = 0;
  std::map<PipelineKey, vk::UniquePipeline> pipelines_;
};

}  // namespace passlens::runtime::vulkan
