// The one measure by which two tensors agree or differ. docs/verdict.md gives it in words.
#pragma once

#include "core/tensor/Tensor.h"

namespace passlens::runtime {

/// The absolute tolerance for values of ordinary size.
constexpr double kUsualAbsolute = 1e-6;

/// A real value may be off by absolute + relative * scale. Its scale is the largest magnitude in the expected tensor,
/// but no more than 16 times that of the element itself or of the elements like it, so that large ones hide no others.
struct Tolerance {
  double relative = 1e-4;
  /// If unset, kUsualAbsolute, but no more than a hundredth of the values, so that tiny ones are judged too.
  std::optional<double> absolute;
  /// By how much stored integers may differ. If unset, quantised ones are judged by their real values instead.
  std::optional<std::uint64_t> steps = 0;

  bool operator==(const Tolerance&) const = default;
};

/// How the values of `found` differ from those of `expected`, or nothing if they do not. Their shapes and the types of
/// their numbers may differ. Strings must be identical; equal infinities and paired NaNs agree.
std::optional<std::string> findValueMismatch(const Tensor& found, const Tensor& expected,
                                             const Tolerance& tolerance = {});

/// Likewise, but the shapes must be the same too, and the types unless one is quantised. Integers without scales are
/// read with the other side's, as when they come from a .npy file.
std::optional<std::string> findMismatch(const Tensor& found, const Tensor& expected, const Tolerance& tolerance = {});

/// Whether it holds indices, counts or flags, and not real values.
bool holdsPlainIntegers(const Tensor& tensor);

/// How far apart two such tensors are in one element. It is exact where doubles would drop the low bits.
std::uint64_t integerDistance(const Tensor& a, const Tensor& b, std::int64_t index);

}  // namespace passlens::runtime
