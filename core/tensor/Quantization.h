#pragma once

#include <optional>
#include <vector>

#include "core/support/Bytes.h"
#include "core/support/Id.h"

namespace passlens {

/// Scales kept in tensors of their own, one per block of weights.
struct BlockQuantization {
  ObjectId scales;
  ObjectId zeroPoints;  ///< None: all zero.
  std::int32_t blockSize = 0;
  std::optional<std::vector<std::int32_t>> axes;  ///< Only in .tflite's multi-axis form.

  bool operator==(const BlockQuantization&) const = default;
};

/// real = scale * (stored - zeroPoint), with one pair in all or one per index of `axis`.
struct Quantization {
  std::vector<float> scales;
  std::vector<std::int64_t> zeroPoints;
  std::int32_t axis = 0;
  std::vector<float> min;
  std::vector<float> max;
  std::optional<BlockQuantization> blocks;
  std::optional<std::int32_t> mxAxis;
  Bytes custom;

  bool operator==(const Quantization&) const = default;
};

}  // namespace passlens
