// The ranges, conversions and fingerprints of tensors' real values.
#pragma once

#include <limits>

#include "runtime/agreement/ValueBlocks.h"

namespace passlens::engine::compare {

using runtime::holdsNumbers;
using runtime::kBlockSize;
using runtime::readBlock;
using runtime::ValueBlock;

/// The finite values that were seen. It is empty at first.
struct Range {
  double low = std::numeric_limits<double>::infinity();
  double high = -std::numeric_limits<double>::infinity();

  /// Gives how many of the values are not finite.
  std::size_t add(std::span<const double> values);
  void add(const Range& other);

  bool empty() const { return low > high; }
  double width() const { return empty() ? 0 : high - low; }
  /// The largest magnitude.
  double peak() const;
};

/// The real values that a quantised spec can hold, and the number of its levels.
Range representableRange(const TensorSpec& quantized);
double levelCount(const TensorSpec& quantized);

/// The nearest tensor with the type and quantisation of `spec`. It keeps its shape.
Tensor converted(const Tensor& tensor, const TensorSpec& spec);

/// A few values of a tensor, from places that depend only on its size: enough to tell which of many it resembles.
class Sketch {
public:
  Sketch() = default;
  explicit Sketch(const Tensor& tensor);

  /// The norm of the samples' difference, relative to how much they vary: 0 for equal values, about 1.4 for unrelated
  /// ones, and 1 where the sketches tell nothing because their sizes differ or their values do not vary.
  double distanceTo(const Sketch& other) const;

private:
  std::int64_t count_ = 0;
  double spread_ = 0;
  std::vector<float> samples_;
};

}  // namespace passlens::engine::compare
