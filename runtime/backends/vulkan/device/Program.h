#pragma once

#include "runtime/backends/vulkan/device/Memory.h"

namespace passlens::runtime::vulkan {

/// One command buffer, recorded once and run many times. It puts a barrier only before a command that depends on one
/// since the last barrier, so independent commands overlap.
class Program {
public:
  struct Interval {
    double start = 0;  ///< From the first timer's, in seconds.
    double seconds = 0;
  };

  Program(std::shared_ptr<Device> device, std::uint32_t timers = 0);

  /// Gives the host memory to fill before each run, or to read after it.
  std::span<std::byte> upload(const Region& into);
  std::span<std::byte> download(const Region& from);
  void clear(const Region& region);
  /// Device memory that lasts as long as the program.
  Region temporary(std::uint64_t size) { return temporaries_.allocate(size); }

  /// `find` gives the regions of the plan's inputs, outputs and packings. `context` names it in a fault's message.
  void add(const Plan& plan, const std::function<Region(const Source&)>& find, const std::string& context = {});

  /// Nothing overlaps the commands between these two.
  void startTimer();
  void stopTimer();

  /// Throws InvalidInput if a shader met an index out of range. No command may be added afterwards.
  void run();

  /// One for each timer, from the last run. They are zero on a device that has no clock.
  std::vector<Interval> intervals() const;

private:
  struct Fault {
    std::byte* word;
    std::string context;
  };

  void dispatch(const Dispatch& dispatch, const std::array<Region, kBindings>& regions);
  VkDescriptorSet describe(const std::array<Region, kBindings>& regions);
  void copy(const Region& from, const Region& into);
  void access(std::span<const Region> reads, const Region& written);
  void barrier(VkPipelineStageFlags stages, VkAccessFlags accesses);
  void barrier();

  std::shared_ptr<Device> device_;
  Pool temporaries_, uploads_, downloads_;
  Region unused_;  ///< For the bindings that a shader does not read.
  std::vector<Owned<VkDescriptorPool>> descriptorPools_;
  std::size_t descriptorSets_ = 0;
  Owned<VkQueryPool> timestamps_;
  std::uint32_t timestampCount_ = 0;
  Owned<VkFence> fence_;
  Owned<VkCommandPool> commandPool_;
  VkCommandBuffer commands_ = nullptr;
  bool recording_ = true;
  std::vector<Region> reads_, writes_;  ///< Since the last barrier.
  std::vector<Fault> faults_;
};

}  // namespace passlens::runtime::vulkan
