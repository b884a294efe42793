#pragma once

#include <atomic>
#include <mutex>

#include "runtime/backends/vulkan/Plan.h"
#include "runtime/backends/vulkan/device/Api.h"

namespace passlens::runtime::vulkan {

/// The push constants of every shader.
struct Push {
  std::array<std::int32_t, kBindings> starts;
  Arguments arguments;
};

/// A logical device with its queue and pipelines. Any thread may use it.
class Device {
public:
  /// The process's device for this adapter. One that was lost is replaced.
  static std::shared_ptr<Device> open(const Adapter& adapter);
  explicit Device(const Adapter& adapter);

  const Adapter& adapter() const { return adapter_; }
  VkDevice handle() const { return handle_.get(); }
  VkDescriptorSetLayout setLayout() const { return setLayout_.get(); }
  VkPipelineLayout pipelineLayout() const { return pipelineLayout_.get(); }

  /// Compiled once, and kept as long as the device.
  VkPipeline pipeline(std::string_view shader, const Constants& constants);

  /// Submits the commands and waits for them.
  void run(VkCommandBuffer commands, VkFence fence);

  /// Calls one of the vkCreate functions.
  template <class Handle, class Info>
  Owned<Handle> create(VkResult (*make)(VkDevice, const Info*, const VkAllocationCallbacks*, Handle*),
                       void (*destroy)(VkDevice, Handle, const VkAllocationCallbacks*), const Info& info,
                       std::string_view what = "preparing to run") const {
    Handle made = VK_NULL_HANDLE;
    check(make(handle(), &info, nullptr, &made), what);
    return own(made, destroy);
  }

private:
  template <class Handle>
  Owned<Handle> own(Handle made, void (*destroy)(VkDevice, Handle, const VkAllocationCallbacks*)) const {
    return {made, [device = handle_, destroy](Handle handle) { destroy(device.get(), handle, nullptr); }};
  }

  Owned<VkPipeline> compile(std::string_view shader, const Constants& constants) const;

  const Adapter& adapter_;
  Owned<VkDevice> handle_;
  Owned<VkDescriptorSetLayout> setLayout_;
  Owned<VkPipelineLayout> pipelineLayout_;
  std::atomic<bool> lost_ = false;

  std::mutex queueMutex_;
  VkQueue queue_ = nullptr;
  std::mutex pipelineMutex_;
  std::map<std::pair<std::string_view, Constants>, Owned<VkPipeline>> pipelines_;
};

}  // namespace passlens::runtime::vulkan
