#pragma once

#include "core/tensor/Tensor.h"

namespace passlens {

/// Reads a NumPy array of numbers or strings, in either memory order and byte order. Throws InvalidInput.
Tensor readNpy(const Bytes& file);

/// Types that NumPy lacks are widened: sub-byte integers to 8 bits, bfloat16 and float8 to float32.
std::string writeNpy(const Tensor& tensor);

}  // namespace passlens
