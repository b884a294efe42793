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
  bool hasHalfArithmetic = false;
  bool float16 = false;  ///< Whether the user wants every float tensor rounded to 16 bits, which any device can do.

  bool rounds(ElementType type) const { return float16 && type == ElementType::Float32; }
  bool multipliesHalves() const { return float16 && hasHalfArithmetic; }
};

}  // namespace passlens::runtime::vulkan
