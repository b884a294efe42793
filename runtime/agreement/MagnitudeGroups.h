// One tensor often holds several kinds of value: pixel coordinates beside scores, or logits beside a mask of -1e9. A
// measure over all of them sees only the large kind, so each kind is measured by itself.
#pragma once

#include <bit>
#include <vector>

#include "core/tensor/Tensor.h"

namespace passlens::runtime {

/// The power of two under a magnitude, as a double's biased exponent. 0 for zero, infinity and NaN.
inline int octaveOf(double value) {
  const int exponent = static_cast<int>(std::bit_cast<std::uint64_t>(value) >> 52 & 0x7ff);
  return exponent == 0x7ff ? 0 : exponent;
}
constexpr int kOctaves = 0x7ff;

/// Sorts a tensor's elements into groups of like size. Two groups are at least 8 times apart, with nothing in between:
/// in single elements, in whole slices along an axis, or in stretches of neighbours. Values that merely tail off
/// towards zero are one group, and so are probabilities.
class MagnitudeGroups {
public:
  /// The tensor must hold numbers.
  explicit MagnitudeGroups(const Tensor& tensor);

  std::size_t count() const { return peaks_.size(); }
  /// Group 0 has the largest values.
  std::size_t of(std::int64_t element) const { return groups_[element]; }
  /// The largest finite magnitude.
  double peak(std::size_t group) const { return peaks_[group]; }

private:
  std::vector<std::uint8_t> groups_;
  std::vector<double> peaks_;
};

}  // namespace passlens::runtime
