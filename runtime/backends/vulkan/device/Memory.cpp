#include "runtime/backends/vulkan/device/Memory.h"

#include <algorithm>

#include "core/support/Error.h"
#include "core/support/MemoryTally.h"
#include "core/support/Text.h"
#include "runtime/backends/vulkan/device/Device.h"

namespace passlens::runtime::vulkan {
namespace {

/// Vulkan promises a device-local and a coherent host-visible type for every buffer, and lists quicker types first.
std::uint32_t memoryTypeFor(const Adapter& adapter, std::uint32_t allowed, Placement placement) {
  using Property = vk::MemoryPropertyFlagBits;
  const vk::MemoryPropertyFlags needed =
      placement == Placement::Device ? Property::eDeviceLocal : Property::eHostVisible | Property::eHostCoherent;
  // The host reads uncached memory very slowly.
  const vk::MemoryPropertyFlags preferred = placement == Placement::Download ? Property::eHostCached : needed;
  for (const vk::MemoryPropertyFlags flags : {needed | preferred, needed}) {
    for (std::uint32_t type = 0; type < adapter.memory.memoryTypeCount; ++type) {
      if ((allowed >> type & 1) && (adapter.memory.memoryTypes[type].propertyFlags & flags) == flags) return type;
    }
  }
  unsupported("{} has no memory for buffers", adapter.info.name);
}

}  // namespace

void Pool::grow(std::uint64_t size) {
  const Adapter& adapter = device_->adapter();
  if (size > std::min(adapter.allocationBytes, adapter.info.memoryBytes))
    unsupported("{} cannot allocate {} in one piece", adapter.info.name, sizeText(size));
  const std::string what = "allocating " + sizeText(size);
  using Usage = vk::BufferUsageFlagBits;
  constexpr vk::BufferUsageFlags kUsage = Usage::eStorageBuffer | Usage::eTransferSrc | Usage::eTransferDst;
  const vk::Device device = device_->handle();
  const auto allocation = std::make_shared<Allocation>();
  auto& [charge, memory, buffer] = *allocation;
  buffer = check(device.createBufferUnique({.size = size, .usage = kUsage}), what);
  const vk::MemoryRequirements needs = device.getBufferMemoryRequirements(*buffer);
  const std::uint32_t type = memoryTypeFor(adapter, needs.memoryTypeBits, placement_);
  memory = check(device.allocateMemoryUnique({.allocationSize = needs.size, .memoryTypeIndex = type}), what);
  check(device.bindBufferMemory(*buffer, *memory, 0), what);
  void* mapped = placement_ == Placement::Device ? nullptr : check(device.mapMemory(*memory, 0, VK_WHOLE_SIZE), what);
  const MemoryTally::Scope counted(MemoryPurpose::Device);
  charge = MemoryTally::charge(needs.size);
  allocations_.push_back(allocation);
  free_ = {allocation.get(), 0, size, static_cast<std::byte*>(mapped)};
  total_ += size;
}

Region Pool::allocate(std::uint64_t size) {
  const std::uint64_t taken = alignUp(std::max<std::uint64_t>(size, 1), kBindingAlignment);
  // The pool doubles as it grows, since a device may allow only a few thousand allocations.
  if (taken > free_.size) grow(std::max(taken, std::clamp<std::uint64_t>(total_, 1 << 16, 1 << 27)));
  const Region region = free_.slice(0, size);
  free_ = free_.slice(taken, free_.size - taken);
  return region;
}

}  // namespace passlens::runtime::vulkan
