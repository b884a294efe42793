#pragma once

#include "runtime/backends/vulkan/device/Device.h"

namespace passlens::runtime::vulkan {

/// Every device can bind a buffer at multiples of this.
constexpr std::uint64_t kBindingAlignment = 256;

/// Some bytes of a buffer.
struct Region {
  VkBuffer buffer = VK_NULL_HANDLE;
  std::uint64_t offset = 0;
  std::uint64_t size = 0;
  std::byte* mapped = nullptr;  ///< The same bytes, if the host can reach them.

  Region slice(std::uint64_t first, std::uint64_t bytes) const {
    return {buffer, offset + first, bytes, mapped ? mapped + first : nullptr};
  }
  std::span<std::byte> bytes() const { return {mapped, size}; }
  bool overlaps(const Region& other) const {
    return buffer == other.buffer && offset < other.offset + other.size && other.offset < offset + size;
  }
};

enum class Placement : std::uint8_t { Device, Upload, Download };

/// Hands out regions of a few large buffers, which last as long as it does. The next region starts at a multiple of
/// kBindingAlignment, so shaders may read whole quads at the end of each.
class Pool {
public:
  Pool(std::shared_ptr<Device> device, Placement placement) : device_(std::move(device)), placement_(placement) {}

  /// Throws Unsupported if the memory cannot be had.
  Region allocate(std::uint64_t size);

private:
  struct Chunk {
    std::shared_ptr<void> charge;
    Owned<VkDeviceMemory> memory;
    Owned<VkBuffer> buffer;
  };

  void grow(std::uint64_t size);

  std::shared_ptr<Device> device_;
  Placement placement_;
  std::vector<Chunk> chunks_;
  std::uint64_t total_ = 0;
  Region free_;
};

}  // namespace passlens::runtime::vulkan
