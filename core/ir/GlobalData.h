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

/// In order of offset. Items with equal bytes share one.
std::vector<GlobalDataItem> globalDataItems(const Model& model);

std::uint64_t globalDataSize(std::span<const GlobalDataItem> items);

/// Copies the items to their offsets. The gaps between them are left as they are.
void writeGlobalData(std::span<const GlobalDataItem> items, std::byte* blob);

Bytes nameBytes(const Arg& arg);
/// A dynamic extent is 0xffffffff.
Bytes dimsBytes(const Arg& arg);

}  // namespace passlens
