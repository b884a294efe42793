#include "runtime/agreement/Tolerance.h"

#include <algorithm>
#include <cmath>

#include "core/support/Error.h"
#include "core/tensor/TensorValues.h"
#include "runtime/agreement/MagnitudeGroups.h"
#include "runtime/agreement/ValueBlocks.h"

namespace passlens::runtime {
namespace {

/// A sum that nearly cancels has the rounding error of its terms, which may well be this much larger than it is.
constexpr double kHeadroom = 16;
/// Above this, a value is more likely a mask than a term of its neighbours' sums, and excuses no more of their error.
constexpr double kLargestTerm = 1024;
/// Below this, kernels flush to zero in different ways.
constexpr double kUnderflow = 1e-30;

double errorOf(double expected, double found) {
  if (expected == found || (std::isnan(expected) && std::isnan(found))) return 0;
  const double error = std::abs(found - expected);
  return std::isnan(error) ? INFINITY : error;
}

/// The median of magnitudes other than zero, to within a factor of 1.5.
class MedianMagnitude {
public:
  void add(double value) { ++counts_[octaveOf(value)]; }

  double value() const {
    std::uint64_t total = 0;
    for (int octave = 1; octave < kOctaves; ++octave) total += counts_[octave];
    std::uint64_t passed = 0;
    for (int octave = 1; total > 0; ++octave) {
      if (2 * (passed += counts_[octave]) >= total) return std::ldexp(1.5, octave - octaveOf(1));
    }
    return 0;
  }

private:
  std::vector<std::uint64_t> counts_ = std::vector<std::uint64_t>(kOctaves);
};

struct Excess {
  std::int64_t element = 0;
  double error = 0;
  double allowed = 0;
};

/// Judges real values. Elements that agree exactly, as masks do, say nothing about rounding, so only the others give
/// the typical magnitudes.
class RealValueJudge {
public:
  RealValueJudge(const Tensor& found, const Tensor& expected, const Tolerance& tolerance)
      : found_(found), expected_(expected), tolerance_(tolerance) {
    for (const Tensor* side : {&found, &expected}) {
      if (side->isQuantized()) step_ = std::max<double>(step_, side->scale());
    }
  }

  /// The element that is furthest beyond what it is allowed, if any is.
  std::optional<Excess> worst() {
    // One quick look settles most tensors, either way.
    double peak = 0;
    Excess largest;
    bool eachIsNear = true;
    forEachPair(expected_, found_, [&, relative = tolerance_.relative](std::int64_t i, double wanted, double got) {
      const double magnitude = std::isfinite(wanted) ? std::abs(wanted) : 0;
      const double error = errorOf(wanted, got);
      peak = std::max(peak, magnitude);
      eachIsNear &= error <= relative * magnitude;
      if (error > largest.error) largest = {i, error};
    });
    if (eachIsNear) return std::nullopt;
    peak_ = peak;
    largest.allowed = allowed(peak_, absoluteFor(peak_));
    if (largest.error > largest.allowed) return largest;

    MedianMagnitude overall;
    forEachPair(expected_, found_, [&](std::int64_t /*element*/, double wanted, double got) {
      if (errorOf(wanted, got) > 0) overall.add(wanted);
    });
    leastScale_ = std::max(std::min(overall.value(), kLargestTerm) / kHeadroom, kHeadroom * step_);
    // Finding the groups takes time, and can only allow more than this.
    const double absolute = absoluteFor(0);
    if (!worstUnder([&](std::int64_t /*element*/, double wanted) { return allowed(std::abs(wanted), absolute); }))
      return std::nullopt;

    const MagnitudeGroups groups(expected_);
    std::vector<MedianMagnitude> medians(groups.count());
    forEachPair(expected_, found_, [&](std::int64_t i, double wanted, double got) {
      if (errorOf(wanted, got) > 0) medians[groups.of(i)].add(wanted);
    });
    std::vector<double> typical(groups.count());
    std::ranges::transform(medians, typical.begin(), &MedianMagnitude::value);
    return worstUnder([&](std::int64_t element, double wanted) {
      const std::size_t group = groups.of(element);
      return allowed(std::max(std::abs(wanted), typical[group]), absoluteFor(groups.peak(group)));
    });
  }

private:
  double absoluteFor(double peak) const {
    return tolerance_.absolute.value_or(std::clamp(peak / 100, kUnderflow, kUsualAbsolute));
  }

  double allowed(double magnitude, double absolute) const {
    const double scale = std::min(peak_, std::max(kHeadroom * magnitude, leastScale_));
    return absolute + tolerance_.relative * scale + tolerance_.steps.value_or(0) * step_;
  }

  template <class Allowance>
  std::optional<Excess> worstUnder(const Allowance& allowanceOf) const {
    std::optional<Excess> worst;
    forEachPair(expected_, found_, [&](std::int64_t i, double wanted, double got) {
      const double error = errorOf(wanted, got);
      if (error == 0) return;
      const double most = allowanceOf(i, wanted);
      if (error > most && (!worst || error * worst->allowed > worst->error * most)) worst = {i, error, most};
    });
    return worst;
  }

  const Tensor& found_;
  const Tensor& expected_;
  const Tolerance& tolerance_;
  double step_ = 0;  ///< Of the coarser quantisation, if there is any.
  double peak_ = 0;
  double leastScale_ = 0;
};

std::string elementsText(const Tensor& found, const Tensor& expected, std::int64_t index) {
  return fmt::format("element {} is {}, not {}", index, elementText(found, index), elementText(expected, index));
}

std::optional<std::string> findStoredMismatch(const Tensor& found, const Tensor& expected, std::uint64_t steps) {
  std::int64_t worst = 0;
  std::uint64_t largest = 0;
  for (std::int64_t i = 0, count = found.count(); i < count; ++i) {
    if (const std::uint64_t distance = integerDistance(found, expected, i); distance > largest)
      std::tie(worst, largest) = std::pair(i, distance);
  }
  if (largest <= steps) return std::nullopt;
  return fmt::format("{} (off by {}, allowed {})", elementsText(found, expected, worst), largest, steps);
}

std::optional<std::string> findStringMismatch(const Tensor& found, const Tensor& expected) {
  const auto ours = unpackStrings(found.as<std::byte>());
  const auto differs = std::ranges::mismatch(ours, unpackStrings(expected.as<std::byte>())).in1;
  return differs == ours.end() ? std::nullopt : std::optional(elementsText(found, expected, differs - ours.begin()));
}

std::string specsText(const Tensor& found, const Tensor& expected) {
  return fmt::format("it is {}, not {}", specText(found), specText(expected));
}

}  // namespace

bool holdsPlainIntegers(const Tensor& tensor) {
  return holdsNumbers(tensor) && !isFloat(tensor.type) && !tensor.isQuantized();
}

std::uint64_t integerDistance(const Tensor& a, const Tensor& b, std::int64_t index) {
  const std::int64_t x = storedInteger(a.type, a.data.data(), index);
  const std::int64_t y = storedInteger(b.type, b.data.data(), index);
  return static_cast<std::uint64_t>(std::max(x, y)) - static_cast<std::uint64_t>(std::min(x, y));
}

std::optional<std::string> findValueMismatch(const Tensor& found, const Tensor& expected, const Tolerance& tolerance) {
  if (found.count() != expected.count()) return specsText(found, expected);
  const bool isStoredAlike =
      found.type == expected.type && (!isInteger(found.type) || sameQuantization(found, expected));
  if (isStoredAlike && found.data == expected.data) return std::nullopt;
  if (isStoredAlike && found.type == ElementType::String) return findStringMismatch(found, expected);

  const Tensor ours = withoutComplexType(found);
  const Tensor theirs = withoutComplexType(expected);
  if (!holdsNumbers(ours) || !holdsNumbers(theirs) || ours.count() != theirs.count())
    return isStoredAlike ? "its bytes differ" : specsText(found, expected);
  if ((holdsPlainIntegers(ours) && holdsPlainIntegers(theirs)) ||
      (isStoredAlike && ours.isQuantized() && tolerance.steps)) {
    return findStoredMismatch(ours, theirs, tolerance.steps.value_or(0));
  }
  const std::optional<Excess> excess = RealValueJudge(ours, theirs, tolerance).worst();
  if (!excess) return std::nullopt;
  return fmt::format("element {} is {:.7g}, not {:.7g} (off by {:.3g}, allowed {:.3g})",
                     excess->element / (ours.count() / found.count()), ElementReader(ours)[excess->element],
                     ElementReader(theirs)[excess->element], excess->error, excess->allowed);
}

std::optional<std::string> findMismatch(const Tensor& found, const Tensor& expected, const Tolerance& tolerance) {
  const bool isQuantized = found.isQuantized() || expected.isQuantized();
  if (found.shape != expected.shape || (found.type != expected.type && !isQuantized)) return specsText(found, expected);
  if (found.type != expected.type || found.isQuantized() == expected.isQuantized())
    return findValueMismatch(found, expected, tolerance);
  const TensorSpec& spec = found.isQuantized() ? found : expected;
  return findValueMismatch({spec, found.data}, {spec, expected.data}, tolerance);
}

}  // namespace passlens::runtime
