#include "runtime/backends/vulkan/device/Memory.h"

#include <algorithm>

#include "core/support/Error.h"
#include "core/support/MemoryTally.h"
#include "core/support/Text.h"

namespace passlens::runtime::vulkan {
namespace {

/// Vulkan promises a device-local and a coherent host-visible type for every buffer, and lists quicker types first.
std::uint32_t memoryTypeFor(const Adapter& adapter, std::uint32_t allowed, Placement placement) {
  constexpr VkMemoryPropertyFlags kMapped = VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT | VK_MEMORY_PROPERTY_HOST_COHERENT_BIT;
  const VkMemoryPropertyFlags needed =
      placement == Placement::Device ? VkMemoryPropertyFlags{VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT} : kMapped;
  // The host reads uncached memory very slowly.
  const VkMemoryPropertyFlags liked = placement == Placement::Download ? VK_MEMORY_PROPERTY_HOST_CACHED_BIT : 0;
  for (const VkMemoryPropertyFlags flags : {needed | liked, needed}) {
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
  Chunk chunk;
  chunk.buffer = device_->create(
      vk().CreateBuffer, vk().DestroyBuffer,
      {VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO, nullptr, 0, size,
       VK_BUFFER_USAGE_STORAGE_BUFFER_BIT | VK_BUFFER_USAGE_TRANSFER_SRC_BIT | VK_BUFFER_USAGE_TRANSFER_DST_BIT},
      what);
  VkMemoryRequirements needs{};
  vk().GetBufferMemoryRequirements(device_->handle(), chunk.buffer.get(), &needs);
  chunk.memory = device_->create(vk().AllocateMemory, vk().FreeMemory,
                                 {VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO, nullptr, needs.size,
                                  memoryTypeFor(adapter, needs.memoryTypeBits, placement_)},
                                 what);
  check(vk().BindBufferMemory(device_->handle(), chunk.buffer.get(), chunk.memory.get(), 0), what);
  void* mapped = nullptr;
  if (placement_ != Placement::Device)
    check(vk().MapMemory(device_->handle(), chunk.memory.get(), 0, VK_WHOLE_SIZE, 0, &mapped), what);
  free_ = {chunk.buffer.get(), 0, size, static_cast<std::byte*>(mapped)};
  total_ += size;
  const MemoryTally::Scope counted(MemoryPurpose::Device);
  chunk.charge = MemoryTally::charge(needs.size);
  chunks_.push_back(std::move(chunk));
}

Region Pool::allocate(std::uint64_t size) {
  const std::uint64_t taken = alignUp(std::max<std::uint64_t>(size, 1), kBindingAlignment);
  // Chunks double, since a device may allow only a few thousand allocations.
  if (taken > free_.size) grow(std::max(taken, std::clamp<std::uint64_t>(total_, 1 << 16, 1 << 27)));
  const Region region = free_.slice(0, size);
  free_ = free_.slice(taken, free_.size - taken);
  return region;
}

}  // namespace passlens::runtime::vulkan
