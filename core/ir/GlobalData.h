// The one blob that holds all constant data of a lowered model. Its offsets are in the entities themselves:
// Bag::dataOffset, PackedOperand::dataOffset and Arg::offsets.
#pragma once

#include "core/ir/Model.h"

namespace passlens {

/// Weights start at multiples of this, which no Vulkan device's storage buffer alignment exceeds.
constexpr std::uint64_t kGlobalDataAlignment = 256;

struct GlobalDataItem {
  enum class Kind : std::uint8_t { Bag, Packed, Name, Dims };

  Kind kind = Kind::Bag;
  Location owner;    ///< A bag, an instruction, an input or an output.
  std::string name;  ///< Of a packed operand.
  std::uint64_t offset = 0;
  Bytes data;
};

/// The blob of one stage, under enco's names. It refers to each item's bytes where they already lie, which for weights
/// is the mapped file, so making one copies nothing.
class GlobalData {
public:
  explicit GlobalData(Model model);

  // Nothing for what has no place in the blob.
  std::optional<std::uint64_t> data_offset(ModuleId module, BagId bag) const { return model_[module][bag].dataOffset; }
  template <class Claim>
  std::optional<std::uint64_t> name_offset(ModuleId module, Id<Claim> arg) const {
    const std::optional<ArgOffsets>& offsets = model_[module][arg].offsets;
    return offsets ? std::optional(offsets->nameOffset) : std::nullopt;
  }
  template <class Claim>
  std::optional<std::uint64_t> dims_offset(ModuleId module, Id<Claim> arg) const {
    const std::optional<ArgOffsets>& offsets = model_[module][arg].offsets;
    return offsets ? std::optional(offsets->dimsOffset) : std::nullopt;
  }

  /// What lies at an offset. Throws InvalidInput unless an item of at least that size starts there.
  Bytes at(std::uint64_t offset, std::uint64_t size) const;

  /// In order of offset. Items with equal bytes share one.
  std::span<const GlobalDataItem> items() const { return items_; }
  std::uint64_t size() const;

  /// The whole blob in one piece, with zeros between the items.
  Buffer assemble() const;

private:
  Model model_;
  std::vector<GlobalDataItem> items_;
};

Bytes nameBytes(const Arg& arg);
/// A dynamic extent is 0xffffffff.
Bytes dimsBytes(const Arg& arg);

}  // namespace passlens
