// Running measures of how two series of values differ. None grows with the number of values.
#pragma once

#include <algorithm>

#include "engine/measures/RealValues.h"
#include "runtime/agreement/Tolerance.h"

namespace passlens::engine::compare {

/// Infinite if there is no noise.
double decibels(double signal, double noise);

/// JSON has no infinity, and null would not tell an exact tensor from a ruined one.
inline double finiteSqnr(double sqnr) { return std::clamp(sqnr, -999.0, 999.0); }
inline double finiteError(double error) { return std::min(error, std::numeric_limits<double>::max()); }

/// Equal infinities and paired NaNs agree, and are left out of the sums.
class ErrorMeasure {
public:
  void add(std::span<const double> expected, std::span<const double> found);
  /// Tensors that hold no numbers count only as equal or not.
  void add(const Tensor& expected, const Tensor& found);
  void add(const ErrorMeasure& other);

  /// Infinite if only one side of some element is finite, or if the tensors' sizes differ.
  double maxError() const;
  double meanSquaredError() const { return count_ ? noise_ / count_ : 0; }
  /// The mean of found - expected.
  double offset() const { return count_ ? offset_ / count_ : 0; }
  /// The factor that takes the expected values nearest to the found ones.
  double gain() const { return expectedEnergy_ > 0 ? product_ / expectedEnergy_ : 1; }
  /// The power of the expected values over that of the error, in dB. Infinite if there is no error.
  double sqnr() const;
  double cosine() const;

  std::uint64_t count() const { return count_; }
  /// Elements that differ and are NaN or infinite on a side.
  std::uint64_t notFinite() const { return notFinite_; }
  /// Whether tensors differed in size or in contents that are no numbers.
  bool incomparable() const { return incomparable_; }
  /// The sums of the squares of the expected values, and of the errors.
  double signal() const { return expectedEnergy_; }
  double noise() const { return noise_; }

private:
  std::uint64_t count_ = 0;
  std::uint64_t notFinite_ = 0;
  bool incomparable_ = false;
  double maxError_ = 0;
  double noise_ = 0;
  double offset_ = 0;
  double expectedEnergy_ = 0;
  double foundEnergy_ = 0;
  double product_ = 0;
};

/// Splits a tensor into groups of values of similar magnitude, and gives each its own SQNR, so that large values cannot
/// hide errors in small ones. Integers of 32 bits and more without a scale are taken for indices. An index that is off
/// by one is as wrong as any other, so their SQNR is the number of elements over the number of wrong ones.
class GroupedError {
public:
  struct Group {
    double peak = 0;
    double signal = 0;
    double noise = 0;

    double sqnr() const;
  };

  void add(const Tensor& expected, const Tensor& found);

  /// Largest values first.
  std::span<const Group> groups() const { return groups_; }
  /// The one with the lowest SQNR. There must be one.
  const Group& weakest() const;
  double lowestSqnr() const;
  /// " in its values up to 0.98, which lie beside others up to 311". Empty if the values are of one kind.
  std::string weakestText() const;

private:
  std::vector<Group> groups_;
  bool countsWrongIndices_ = false;
};

/// The finite values of two sides in the same bins, which widen as values arrive.
class PairedHistogram {
public:
  static constexpr int kBins = 64;
  using Counts = std::array<std::uint64_t, kBins>;

  PairedHistogram() = default;
  /// Where possible, each bin covers the same number of quantisation levels of `grid`. Otherwise smooth values would be
  /// drawn as alternately high and low bars.
  PairedHistogram(const Range& expected, const TensorSpec* grid);

  /// `range` must hold all of the values.
  void add(std::size_t side, std::span<const double> values, const Range& range);

  double edge(int bin) const { return low_ + bin * width_; }
  const Counts& counts(std::size_t side) const { return counts_[side]; }
  /// The share of the values that are in no bin, because they are infinite or NaN.
  double notFiniteShare(std::size_t side) const;

private:
  void doubleWidth(bool downwards);

  double low_ = 0;
  double width_ = 1;
  std::array<Counts, 2> counts_{};
  std::array<std::uint64_t, 2> notFinite_{};
};

}  // namespace passlens::engine::compare
