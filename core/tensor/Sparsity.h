#pragma once

#include <vector>

#include "core/tensor/Tensor.h"

namespace passlens {

/// How a bag that stores only some of its elements is compressed.
struct Sparsity {
  struct Level {
    bool compressed = false;
    std::int32_t denseSize = 0;
    std::vector<std::int32_t> segments;
    std::vector<std::int32_t> indices;

    bool operator==(const Level&) const = default;
  };

  std::vector<std::int32_t> traversalOrder;
  std::vector<std::int32_t> blockMap;
  std::vector<Level> levels;

  bool operator==(const Sparsity&) const = default;
};

/// How many elements are stored. Throws InvalidInput if the description does not fit the dense shape.
std::int64_t storedCount(const Sparsity& sparsity, const Shape& shape);

/// The dense tensor; elements that are not stored have all bits zero. Throws InvalidInput as storedCount() does.
Tensor densify(const TensorSpec& spec, const Sparsity& sparsity, std::span<const std::byte> stored);

}  // namespace passlens
