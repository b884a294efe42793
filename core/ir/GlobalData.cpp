#include "core/ir/GlobalData.h"

#include <algorithm>

#include "core/support/Error.h"

namespace passlens {

Bytes nameBytes(const Arg& arg) { return Bytes::copyOf(std::span(arg.name.c_str(), arg.name.size() + 1)); }

Bytes dimsBytes(const Arg& arg) {
  return Bytes::copyOf(std::vector<std::uint32_t>(arg.shape.begin(), arg.shape.end()));
}

GlobalData::GlobalData(Model model) : model_(std::move(model)) {
  using Kind = GlobalDataItem::Kind;
  for (const Module& module : model_.modules()) {
    for (const BagId id : module.all<Bag>()) {
      if (module[id].dataOffset)
        items_.push_back({Kind::Bag, {module.id(), id}, {}, *module[id].dataOffset, module[id].data});
    }
    for (const InstrId id : module.program()) {
      for (const PackedOperand& operand : module[id].packed) {
        items_.push_back({Kind::Packed, {module.id(), id}, operand.name, operand.dataOffset, operand.data});
      }
    }
    const auto addArgs = [&](const auto& ids) {
      for (const auto id : ids) {
        const Arg& arg = module[id];
        if (!arg.offsets) continue;
        items_.push_back({Kind::Name, {module.id(), id}, {}, arg.offsets->nameOffset, nameBytes(arg)});
        items_.push_back({Kind::Dims, {module.id(), id}, {}, arg.offsets->dimsOffset, dimsBytes(arg)});
      }
    };
    addArgs(module.inputs());
    addArgs(module.outputs());
  }
  std::ranges::stable_sort(items_, {}, &GlobalDataItem::offset);
}

Bytes GlobalData::at(std::uint64_t offset, std::uint64_t size) const {
  for (const GlobalDataItem& item : std::ranges::equal_range(items_, offset, {}, &GlobalDataItem::offset)) {
    if (item.data.size() >= size) return item.data.slice(0, size);
  }
  invalid("GlobalData has no {} bytes at offset {}", size, offset);
}

std::uint64_t GlobalData::size() const {
  std::uint64_t end = 0;
  for (const GlobalDataItem& item : items_) end = std::max(end, item.offset + item.data.size());
  return end;
}

Buffer GlobalData::assemble() const {
  Buffer blob(size());
  for (const GlobalDataItem& item : items_) std::copy_n(item.data.data(), item.data.size(), blob.data() + item.offset);
  return blob;
}

}  // namespace passlens
