#pragma once

#include <map>
#include <optional>

#include "runtime/backends/vulkan/device/Program.h"

namespace passlens::runtime::vulkan {

/// Constant data in the device's own memory.
class ConstantStore {
public:
  explicit ConstantStore(const std::shared_ptr<Device>& device) : device_(device), pool_(device, Placement::Device) {}

  /// Where the bytes will be after flush(). An item of GlobalData is uploaded only once.
  Region place(const Bytes& data, std::optional<std::uint64_t> dataOffset = {});
  void flush();

private:
  struct Item {
    Bytes data;
    Region region;
  };

  std::shared_ptr<Device> device_;
  Pool pool_;
  std::map<std::uint64_t, Item> items_;
  std::vector<Item> pending_;
};

}  // namespace passlens::runtime::vulkan
