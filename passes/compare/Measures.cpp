#include "passes/compare/Measures.h"

#include <algorithm>
#include <cmath>

namespace passlens::passes::compare {

void ErrorMeasure::add(std::span<const double> expected, std::span<const double> found) {
  ErrorMeasure sums = *this;  // A copy that cannot alias the values stays in registers.
  for (std::size_t i = 0; i < expected.size(); ++i) {
    const double x = expected[i];
    const double y = found[i];
    const double error = y - x;
    if (!std::isfinite(error)) [[unlikely]] {
      sums.notFinite_ += x != y && !(std::isnan(x) && std::isnan(y));
      if (std::isfinite(x)) sums.expectedPeak_ = std::max(sums.expectedPeak_, std::abs(x));
      continue;
    }
    sums.maxError_ = std::max(sums.maxError_, std::abs(error));
    sums.expectedPeak_ = std::max(sums.expectedPeak_, std::abs(x));
    sums.noise_ += error * error;
    sums.offset_ += error;
    sums.expectedEnergy_ += x * x;
    sums.foundEnergy_ += y * y;
    sums.product_ += x * y;
  }
  sums.count_ += expected.size();
  *this = sums;
}

void ErrorMeasure::add(const Tensor& expected, const Tensor& found) {
  if (expected.count() != found.count()) {
    incomparable_ = true;
  } else if (!holdsNumbers(expected) || !holdsNumbers(found)) {
    incomparable_ |= runtime::findMismatch(found, expected).has_value();
  } else {
    ValueBlock x;
    ValueBlock y;
    for (std::int64_t first = 0; first < expected.count(); first += kBlockSize)
      add(readBlock(expected, first, x), readBlock(found, first, y));
  }
}

double ErrorMeasure::maxError() const { return notFinite_ || incomparable_ ? INFINITY : maxError_; }

double ErrorMeasure::sqnr() const {
  if (maxError() == 0) return INFINITY;
  const double ratio = std::isfinite(maxError()) ? expectedEnergy_ / noise_ : 0;
  return std::isnan(ratio) ? -INFINITY : 10 * std::log10(ratio);
}

double ErrorMeasure::cosine() const {
  if (maxError() == 0) return 1;
  const double cosine = product_ / (std::sqrt(expectedEnergy_) * std::sqrt(foundEnergy_));
  return std::isfinite(cosine) && std::isfinite(maxError()) ? std::clamp(cosine, -1.0, 1.0) : 0;
}

PairedHistogram::PairedHistogram(const Range& expected, const TensorSpec* grid) {
  const double span = expected.width() > 0 ? expected.width() : std::max(expected.peak(), 1e-6);
  // Two bins are spare, for the alignment and for the highest value.
  width_ = std::clamp(span / (kBins - 2), 1e-300, 1e300);
  low_ = expected.empty() ? 0 : expected.low;
  if (const double step = grid ? grid->scale() : 0; step > 0 && width_ > step) {
    width_ = std::ceil(width_ / step) * step;
    low_ = (std::floor(low_ / step + 0.5) - 0.5) * step;
  }
}

void PairedHistogram::doubleWidth(bool downwards) {
  for (Counts& counts : counts_) {
    Counts merged{};
    for (int bin = 0; bin < kBins; ++bin) merged[(bin + (downwards ? kBins : 0)) / 2] += counts[bin];
    counts = merged;
  }
  if (downwards) low_ -= kBins * width_;
  width_ *= 2;
}

void PairedHistogram::add(std::size_t side, std::span<const double> values, const Range& range) {
  constexpr double kWidest = 1e300;
  while ((range.low < low_ || range.high > edge(kBins)) && width_ < kWidest) doubleWidth(range.low < low_);

  // Equal neighbours, such as the zeros after a ReLU, would wait for each other in a single tally.
  constexpr std::size_t kTallies = 4;
  std::array<std::array<std::uint32_t, kBins>, kTallies> tallies{};
  const double low = low_;
  const double perUnit = 1 / width_;
  for (std::size_t i = 0; i < values.size(); ++i) {
    const double place = (values[i] - low) * perUnit;
    if (place >= 0 && place <= kBins + 1) ++tallies[i % kTallies][std::min(static_cast<int>(place), kBins - 1)];
  }
  for (const auto& tally : tallies) {
    for (int bin = 0; bin < kBins; ++bin) counts_[side][bin] += tally[bin];
  }
}

}  // namespace passlens::passes::compare
