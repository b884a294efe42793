#include "engine/measures/Measures.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/support/Error.h"
#include "runtime/agreement/MagnitudeGroups.h"

namespace passlens::engine::compare {
namespace {

bool areIndices(const Tensor& expected, const Tensor& found) {
  const bool isWide = bitsOf(expected.type) >= 32 || expected.type == ElementType::Bool;
  return isWide && runtime::holdsPlainIntegers(expected) && runtime::holdsPlainIntegers(found);
}

}  // namespace

double decibels(double signal, double noise) {
  const double ratio = signal / noise;
  return noise == 0 ? INFINITY : std::isnan(ratio) ? -INFINITY : 10 * std::log10(ratio);
}

void ErrorMeasure::add(std::span<const double> expected, std::span<const double> found) {
  ErrorMeasure sums = *this;  // A copy that cannot alias the values stays in registers.
  for (std::size_t i = 0; i < expected.size(); ++i) {
    const double x = expected[i];
    const double y = found[i];
    const double error = y - x;
    if (!std::isfinite(error)) [[unlikely]] {
      sums.notFinite_ += x != y && !(std::isnan(x) && std::isnan(y));
      continue;
    }
    sums.maxError_ = std::max(sums.maxError_, std::abs(error));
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
  const Tensor wanted = runtime::withoutComplexType(expected);
  const Tensor got = runtime::withoutComplexType(found);
  if (wanted.count() != got.count() || !holdsNumbers(wanted) || !holdsNumbers(got)) {
    incomparable_ |= runtime::findValueMismatch(found, expected).has_value();
    return;
  }
  ErrorMeasure part;
  ValueBlock x;
  ValueBlock y;
  for (std::int64_t first = 0; first < wanted.count(); first += kBlockSize)
    part.add(readBlock(wanted, first, x), readBlock(got, first, y));
  if (areIndices(wanted, got)) {
    // Doubles drop the low bits of large integers.
    part.maxError_ = part.noise_ = 0;
    for (std::int64_t i = 0; i < static_cast<std::int64_t>(part.count_); ++i) {
      const double error = runtime::integerDistance(wanted, got, i);
      part.maxError_ = std::max(part.maxError_, error);
      part.noise_ += error * error;
    }
  }
  add(part);
}

void ErrorMeasure::add(const ErrorMeasure& other) {
  count_ += other.count_;
  notFinite_ += other.notFinite_;
  incomparable_ |= other.incomparable_;
  maxError_ = std::max(maxError_, other.maxError_);
  noise_ += other.noise_;
  offset_ += other.offset_;
  expectedEnergy_ += other.expectedEnergy_;
  foundEnergy_ += other.foundEnergy_;
  product_ += other.product_;
}

double ErrorMeasure::maxError() const { return notFinite_ || incomparable_ ? INFINITY : maxError_; }

double ErrorMeasure::sqnr() const { return std::isfinite(maxError()) ? decibels(expectedEnergy_, noise_) : -INFINITY; }

double ErrorMeasure::cosine() const {
  if (maxError() == 0) return 1;
  const double cosine = product_ / (std::sqrt(expectedEnergy_) * std::sqrt(foundEnergy_));
  return std::isfinite(cosine) && std::isfinite(maxError()) ? std::clamp(cosine, -1.0, 1.0) : 0;
}

double GroupedError::Group::sqnr() const { return decibels(signal, noise); }

void GroupedError::add(const Tensor& expected, const Tensor& found) {
  const Tensor wanted = runtime::withoutComplexType(expected);
  const Tensor got = runtime::withoutComplexType(found);
  if (wanted.count() != got.count() || !holdsNumbers(wanted) || !holdsNumbers(got)) return;
  if (areIndices(wanted, got)) {
    countsWrongIndices_ = true;
    groups_.resize(1);
    groups_[0].signal += wanted.count();
    for (std::int64_t i = 0, count = wanted.count(); i < count; ++i)
      groups_[0].noise += runtime::integerDistance(wanted, got, i) > 0;
    return;
  }

  const runtime::MagnitudeGroups members(wanted);
  std::vector<Group> sums(members.count());
  std::vector<double> largestErrors(members.count());
  runtime::forEachPair(wanted, got, [&](std::int64_t i, double x, double y) {
    if (!std::isfinite(y - x)) return;
    const std::size_t group = members.of(i);
    sums[group].signal += x * x;
    sums[group].noise += (y - x) * (y - x);
    largestErrors[group] = std::max(largestErrors[group], std::abs(y - x));
  });
  // The small values may be nothing but rounding, as where a sum cancels or a channel is dead.
  const bool agree = members.count() > 1 && !runtime::findValueMismatch(got, wanted);
  groups_.resize(std::max(groups_.size(), members.count()));
  for (std::size_t group = 0; group < members.count(); ++group) {
    groups_[group].peak = std::max(groups_[group].peak, members.peak(group));
    groups_[group].signal += sums[group].signal;
    if (group == 0 || (!agree && largestErrors[group] > runtime::kUsualAbsolute))
      groups_[group].noise += sums[group].noise;
  }
}

const GroupedError::Group& GroupedError::weakest() const {
  return *std::ranges::min_element(groups_, {}, &Group::sqnr);
}

double GroupedError::lowestSqnr() const { return groups_.empty() ? INFINITY : weakest().sqnr(); }

std::string GroupedError::weakestText() const {
  if (countsWrongIndices_) return fmt::format(" by its {} wrong integers of {}", groups_[0].noise, groups_[0].signal);
  if (groups_.size() < 2) return {};
  const Group& other = &weakest() == &groups_.front() ? groups_[1] : groups_.front();
  return fmt::format(" in its values up to {:.3g}, which lie beside others up to {:.3g}", weakest().peak, other.peak);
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

double PairedHistogram::notFiniteShare(std::size_t side) const {
  const std::uint64_t all = std::accumulate(counts_[side].begin(), counts_[side].end(), notFinite_[side]);
  return all == 0 ? 0 : static_cast<double>(notFinite_[side]) / all;
}

void PairedHistogram::add(std::size_t side, std::span<const double> values, const Range& range) {
  constexpr double kWidest = 1e300;
  while ((range.low < low_ || range.high > edge(kBins)) && width_ < kWidest) doubleWidth(range.low < low_);

  // Runs of equal values, such as the zeros after a ReLU, increment one counter, and each increment must wait for the
  // one before. Taking turns among several sets of counters lets the processor overlap them.
  constexpr std::size_t kTallies = 4;
  std::array<std::array<std::uint32_t, kBins>, kTallies> tallies{};
  const double low = low_;
  const double perUnit = 1 / width_;
  for (std::size_t i = 0; i < values.size(); ++i) {
    const double place = (values[i] - low) * perUnit;
    if (place >= 0 && place <= kBins + 1) {
      ++tallies[i % kTallies][std::min(static_cast<int>(place), kBins - 1)];
    } else {
      notFinite_[side] += !std::isfinite(values[i]);
    }
  }
  for (const auto& tally : tallies) {
    for (int bin = 0; bin < kBins; ++bin) counts_[side][bin] += tally[bin];
  }
}

}  // namespace passlens::engine::compare
