#include "core/ir/GlobalData.h"

#include <algorithm>

namespace passlens {

Bytes nameBytes(const Arg& arg) { return Bytes::copyOf(std::span(arg.name.c_str(), arg.name.size() + 1)); }

Bytes dimsBytes(const Arg& arg) {
  return Bytes::copyOf(std::vector<std::uint32_t>(arg.shape.begin(), arg.shape.end()));
}

std::vector<GlobalDataItem> globalDataItems(const Model& model) {
  using Kind = GlobalDataItem::Kind;
  std::vector<GlobalDataItem> items;
  for (const Module& module : model.modules()) {
    for (const BagId id : module.all<Bag>()) {
      if (module[id].dataOffset)
        items.push_back({Kind::Bag, {module.id(), id}, {}, *module[id].dataOffset, module[id].data});
    }
    for (const InstrId id : module.program()) {
      for (const PackedOperand& operand : module[id].packed) {
        items.push_back({Kind::Packed, {module.id(), id}, operand.name, operand.dataOffset, operand.data});
      }
    }
    const auto addArgs = [&](const auto& ids) {
      for (const auto id : ids) {
        const Arg& arg = module[id];
        if (!arg.offsets) continue;
        items.push_back({Kind::Name, {module.id(), id}, {}, arg.offsets->nameOffset, nameBytes(arg)});
        items.push_back({Kind::Dims, {module.id(), id}, {}, arg.offsets->dimsOffset, dimsBytes(arg)});
      }
    };
    addArgs(module.inputs());
    addArgs(module.outputs());
  }
  std::ranges::stable_sort(items, {}, &GlobalDataItem::offset);
  return items;
}

std::uint64_t globalDataSize(std::span<const GlobalDataItem> items) {
  std::uint64_t size = 0;
  for (const GlobalDataItem& item : items) size = std::max(size, item.offset + item.data.size());
  return size;
}

void writeGlobalData(std::span<const GlobalDataItem> items, std::byte* blob) {
  for (const GlobalDataItem& item : items) std::copy_n(item.data.data(), item.data.size(), blob + item.offset);
}

}  // namespace passlens
