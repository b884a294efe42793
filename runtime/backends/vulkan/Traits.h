#pragma once

#include <cstdint>

#include "core/tensor/ElementType.h"

namespace passlens::runtime::vulkan {

/// What the choice of shaders and tiles depends on. The defaults are the least that Vulkan promises.
struct Traits {
  int groupSize = 128;  ///< Invocations in a workgroup: 128 or 256.
  int computeUnits = 1;
  std::int64_t sharedBytes = 16384;
  std::int64_t operandBytes = 1 << 26;  ///< The most that a shader can address through one binding.
  bool storesNarrow = false;            ///< Whether a shader can store 8 and 16 bits.
  bool hasPackedDot = false;            ///< Of four bytes by four bytes.
  /// The multiply-adds that each compute unit gets in one submission. Drivers reset a device that takes about 2 s over
  /// one, and this takes a slow unit under a tenth of that.
  std::int64_t workPerUnit = 1 << 28;
  bool float16 = false;  ///< Whether the user wants every float tensor rounded to 16 bits, which any device can do.

  bool rounds(ElementType type) const { return float16 && type == ElementType::Float32; }
};

}  // namespace passlens::runtime::vulkan
