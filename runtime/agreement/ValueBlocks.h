// The real values of tensors, a block at a time, so that no tensor is ever widened whole.
#pragma once

#include <array>

#include "core/tensor/Tensor.h"

namespace passlens::runtime {

constexpr std::int64_t kBlockSize = 1024;
using ValueBlock = std::array<double, kBlockSize>;

/// Whether readBlock() can read it.
bool holdsNumbers(const Tensor& tensor);

/// A complex tensor as floats, with a last axis for the real and the imaginary part. Any other stays as it is.
Tensor withoutComplexType(Tensor tensor);

/// Fills `block` with the real values from element `first` on, and gives the part that it filled.
std::span<const double> readBlock(const Tensor& tensor, std::int64_t first, ValueBlock& block);

/// Calls visit(index, value of a, value of b) for each element of two tensors of one size.
template <class Visit>
void forEachPair(const Tensor& a, const Tensor& b, Visit visit) {
  ValueBlock x;
  ValueBlock y;
  const std::int64_t count = a.count();
  for (std::int64_t first = 0; first < count; first += kBlockSize) {
    readBlock(a, first, x);
    const std::int64_t filled = std::ssize(readBlock(b, first, y));
    for (std::int64_t i = 0; i < filled; ++i) visit(first + i, x[i], y[i]);
  }
}

}  // namespace passlens::runtime
