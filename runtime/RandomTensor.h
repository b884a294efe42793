#pragma once

#include "core/tensor/Tensor.h"

namespace passlens::runtime {

/// The same values on every machine: floats in [-1, 1), integers of up to 16 bits over their whole range, wider
/// integers (often indices) 0 or 1, and short words for strings. The spec must be static.
Tensor randomTensor(const TensorSpec& spec, std::uint64_t seed);

}  // namespace passlens::runtime
