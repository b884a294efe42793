#pragma once

#include <span>
#include <vector>

#include "runtime/backends/vulkan/device/Adapters.h"

namespace passlens::runtime::vulkan {

struct Allocation;

/// Every device can bind a buffer at multiples of this.
constexpr std::uint64_t kBindingAlignment = 256;

/// Some bytes of a buffer.
struct Region {
  const Allocation* allocation = nullptr;
  std::uint64_t offset = 0;
  std::uint64_t size = 0;
  std::byte* mapped = nullptr;  ///< The same bytes, if the host can reach them.

  Region slice(std::uint64_t first, std::uint64_t bytes) const {
    return {allocation, offset + first, bytes, mapped ? mapped + first : nullptr};
  }
  std::span<std::byte> bytes() const { return {mapped, size}; }
};

enum class Placement : std::uint8_t { Device, Upload, Download };

/// Hands out regions of a few large buffers, which last as long as it does. Each region is padded to a multiple
/// of kBindingAlignment, so a shader that reads 16 bytes at a time may safely read past its end.
class Pool {
public:
  Pool(std::shared_ptr<Device> device, Placement placement) : device_(std::move(device)), placement_(placement) {}

  /// Throws Unsupported if the memory cannot be had.
  Region allocate(std::uint64_t size);

private:
  void grow(std::uint64_t size);

  std::shared_ptr<Device> device_;
  Placement placement_;
  std::vector<std::shared_ptr<Allocation>> allocations_;
  std::uint64_t total_ = 0;
  Region free_;
};

}  // namespace passlens::runtime::vulkan
