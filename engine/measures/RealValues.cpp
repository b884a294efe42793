#include "engine/measures/RealValues.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <numeric>

#include "core/tensor/TensorValues.h"

namespace passlens::engine::compare {

std::size_t Range::add(std::span<const double> values) {
  std::size_t notFinite = 0;
  Range range = *this;
  for (const double value : values) {
    if (value >= range.low && value <= range.high) [[likely]]
      continue;
    if (std::isfinite(value)) {
      range.add({value, value});
    } else {
      ++notFinite;
    }
  }
  *this = range;
  return notFinite;
}

void Range::add(const Range& other) {
  low = std::min(low, other.low);
  high = std::max(high, other.high);
}

double Range::peak() const { return empty() ? 0 : std::max(std::abs(low), std::abs(high)); }

Range representableRange(const TensorSpec& quantized) {
  const IntegerRange stored = rangeOf(quantized.type);
  const auto real = [&](double level) { return (level - quantized.zeroPoint()) * quantized.scale(); };
  return {real(stored.min), real(stored.max)};
}

double levelCount(const TensorSpec& quantized) { return std::ldexp(1, bitsOf(quantized.type)); }

Tensor converted(const Tensor& tensor, const TensorSpec& spec) {
  const TensorSpec wanted{spec.type, tensor.shape, spec.quantization};
  if (tensor.type == spec.type && (!isInteger(spec.type) || sameQuantization(tensor, spec)))
    return {wanted, tensor.data};
  if (spec.type != ElementType::Float32 || !holdsNumbers(tensor)) return fromRealValues(wanted, realValues(tensor));

  Buffer floats(tensor.count() * sizeof(float));
  ValueBlock block;
  for (std::int64_t first = 0; first < tensor.count(); first += kBlockSize)
    std::ranges::copy(readBlock(tensor, first, block), floats.as<float>().begin() + first);
  return {wanted, std::move(floats).freeze()};
}

Sketch::Sketch(const Tensor& tensor) {
  constexpr std::int64_t kSamples = 128;
  constexpr std::uint64_t kLargePrime = 2654435761;  // Its multiples fall on all channels and rows alike.
  if (!holdsNumbers(tensor) || tensor.count() == 0) return;
  count_ = tensor.count();
  samples_.resize(std::min(count_, kSamples));
  const ElementReader elements(tensor);
  for (std::size_t i = 0; i < samples_.size(); ++i) samples_[i] = elements[i * kLargePrime % count_];

  const double mean = std::accumulate(samples_.begin(), samples_.end(), 0.0) / samples_.size();
  for (const float sample : samples_) spread_ += (sample - mean) * (sample - mean);
}

double Sketch::distanceTo(const Sketch& other) const {
  if (count_ != other.count_) return 1;
  double difference = 0;
  for (std::size_t i = 0; i < samples_.size(); ++i) {
    const double each = static_cast<double>(samples_[i]) - other.samples_[i];
    difference += each * each;
  }
  const double distance = std::sqrt(difference / std::max(spread_, other.spread_));
  return std::isfinite(distance) ? distance : 1;
}

}  // namespace passlens::engine::compare
