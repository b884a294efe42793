// A layer is an operator whose weights are a matrix with one row for each output channel.
#pragma once

#include "core/ir/Operation.h"

namespace passlens::passes::quantize {

constexpr std::size_t kWeightSlot = 1;
/// So many 4-bit weights of a row share a scale.
constexpr std::int64_t kBlockSize = 32;

struct Layer {
  enum class Kind : std::uint8_t {
    Product,  ///< A FullyConnected, or a convolution that is one for each pixel.
    Convolution,
    Depthwise,  ///< Its matrix is stored transposed.
    Transposed,
    Table,  ///< An EmbeddingLookup. The rows are the table's.
  };

  Kind kind = Kind::Product;
  std::int64_t outputs = 0;
  std::int64_t depth = 0;   ///< The weights of one output.
  std::int64_t groups = 1;  ///< Each reads its own share of the input's channels.

  std::size_t inputSlot() const { return kind == Kind::Transposed ? 2 : 0; }
  std::size_t biasSlot() const { return kind == Kind::Transposed ? 3 : 2; }
  int channelAxis() const { return kind == Kind::Depthwise ? 3 : 0; }
};

/// Nothing unless the operator is float32 and has constant weights, which may lie behind a Dequantize.
std::optional<Layer> layerOf(const Module& module, const Operation& operation);

/// The constant that a Dequantize expands into this object. None if it has another source.
ObjectId storedFormOf(const Module& module, ObjectId object);

/// The slots of the float32 constants that are worth storing in fewer bits: a layer's weights, or else the large ones.
std::vector<std::size_t> weightSlots(const Module& module, const Operation& operation);

}  // namespace passlens::passes::quantize
