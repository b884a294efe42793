#include "runtime/backends/vulkan/device/ConstantStore.h"

#include <algorithm>

namespace passlens::runtime::vulkan {

Region ConstantStore::place(const Bytes& data, std::optional<std::uint64_t> dataOffset) {
  const auto known = dataOffset ? items_.find(*dataOffset) : items_.end();
  if (known != items_.end() && known->second.data == data) return known->second.region;
  const Item& item = pending_.emplace_back(Item{data, pool_.allocate(data.size())});
  if (dataOffset) items_.emplace(*dataOffset, item);
  return item.region;
}

void ConstantStore::flush() {
  constexpr std::uint64_t kBatchBytes = 32 << 20;
  while (!pending_.empty()) {
    Program batch(device_);
    for (std::uint64_t staged = 0; !pending_.empty() && staged < kBatchBytes; pending_.pop_back()) {
      const auto& [data, region] = pending_.back();
      std::ranges::copy(data.as<std::byte>(), batch.upload(region).begin());
      staged += data.size();
    }
    batch.run();
  }
}

}  // namespace passlens::runtime::vulkan
