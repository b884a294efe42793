#include "runtime/backends/reference/numeric/FixedPointFunctions.h"

#include <array>
#include <bit>
#include <cmath>
#include <numbers>

namespace passlens::runtime::reference::numeric {
namespace {

constexpr std::int32_t fixed(double value, int integerBits = 0) {
  return static_cast<std::int32_t>(value * static_cast<double>(1U << (31 - integerBits)) + (value < 0 ? -0.5 : 0.5));
}

constexpr std::int32_t kRootOfHalf = fixed(std::numbers::sqrt2 / 2);

std::int32_t saturatingShift(std::int32_t x, int bits) {
  return static_cast<std::int32_t>(std::clamp<std::int64_t>(std::int64_t{x} << bits, INT32_MIN, INT32_MAX));
}

int leadingZeros(std::int32_t x) { return std::countl_zero(static_cast<std::uint32_t>(x)); }

/// 1 / (1 + x) for x in [0, 1), both in Q0, by three steps of Newton's method.
std::int32_t reciprocalOfOnePlus(std::int32_t x) {
  const auto half = static_cast<std::int32_t>((std::int64_t{x} - INT32_MIN) / 2);
  std::int32_t estimate = fixed(48.0 / 17, 2) + highProduct(half, fixed(-32.0 / 17, 2));
  for (int step = 0; step < 3; ++step) {
    estimate += saturatingShift(highProduct(estimate, fixed(1, 2) - highProduct(half, estimate)), 2);
  }
  return saturatingShift(estimate, 1);
}

/// The logistic function of position / 2^bits / 24, times 2^(16 + bits). Nothing is known from knot 255 on.
std::int32_t interpolateLogistic(std::int32_t position, int bits) {
  static const std::array<std::int32_t, 256> kKnots = [] {
    const auto at = [](double knot) { return 65536 / (1 + std::exp(-knot / 24)); };
    std::array<std::int32_t, 256> knots{};
    for (int i = 0; i < 255; ++i) knots[i] = std::lround(at(i) + (at(i + 0.5) - (at(i) + at(i + 1)) / 2) / 2);
    knots[255] = 65535;
    return knots;
  }();
  const int knot = position >> bits;
  return (kKnots[knot] << bits) + (position & ((1 << bits) - 1)) * (kKnots[knot + 1] - kKnots[knot]);
}

}  // namespace

std::int32_t fixedExp(std::int32_t x) {
  if (x == 0) return INT32_MAX;
  // x = rest - quarters. A Taylor series around -1/8 gives exp(rest), and each bit of `quarters` one more factor.
  constexpr std::int32_t kQuarter = fixed(0.25, 5);
  const std::int32_t rest = (x & (kQuarter - 1)) - kQuarter;
  const std::int32_t t = rest * 32 + fixed(0.125);
  const std::int32_t t2 = highProduct(t, t);
  const std::int32_t higher = highProduct(roundingShift(highProduct(t2, t2), 2) + highProduct(t2, t), fixed(1.0 / 3));
  const std::int32_t centre = fixed(std::exp(-0.125));
  std::int32_t result = centre + highProduct(centre, t + roundingShift(higher + t2, 1));

  static const std::array<std::int32_t, 7> kFactors = [] {
    std::array<std::int32_t, 7> factors{};
    for (int bit = 0; bit < 7; ++bit) factors[bit] = fixed(std::exp(-0.25 * (1 << bit)));
    return factors;
  }();
  const std::int32_t quarters = (rest - x) / kQuarter;
  for (int bit = 0; bit < 7; ++bit) {
    if ((quarters >> bit & 1) != 0) result = highProduct(result, kFactors[bit]);
  }
  return result;
}

std::int32_t fixedLog(std::int32_t x) {
  // x = r * 2^power, with the power an odd number of quarters (in Q6) that brings r close to the fourth root of 1/2.
  const int shiftA = leadingZeros(x) - 1;
  const int shiftB = leadingZeros(highProduct(x, kRootOfHalf)) - 1;
  const std::int32_t r =
      std::min(saturatingShift(highProduct(x << shiftA, kRootOfHalf), 1), saturatingShift(x, shiftB));
  const std::int32_t power = fixed(std::max(11.25 - shiftA, 11.75 - shiftB), 6);

  // A rational approximation of log(r / centre).
  constexpr std::int32_t kCentre = 1805811301;
  const auto mean = static_cast<std::int32_t>((std::int64_t{r} + kCentre + 1) / 2);
  const std::int32_t q = 2 * (r - kCentre);
  const std::int32_t q2 = highProduct(q, q);
  const std::int32_t numerator = highProduct(q, r) + highProduct(highProduct(q, q2), 117049297);
  const std::int32_t denominatorLessOne =
      highProduct(mean, 1057819769 + q + highProduct(127690142, q2)) + highProduct(638450708, q);
  return saturatingShift(highProduct(power, fixed(std::numbers::ln2)) +
                             highProduct(roundingShift(numerator, 6), reciprocalOfOnePlus(denominatorLessOne)),
                         1);
}

Multiplier fixedReciprocal(std::int32_t x) {
  const int zeros = leadingZeros(x);
  return {reciprocalOfOnePlus((x << zeros) & INT32_MAX), zeros - 31};
}

Multiplier fixedInverseRoot(std::int32_t x) {
  if (x <= 1) return {INT32_MAX, 0};
  // Scale by a power of 4 into [2^27, 2^29), then take five steps of Newton's method in Q3.
  const int pairs = (leadingZeros(x) - 1) / 2 - 1;
  const std::int32_t half = roundingShift((pairs < 0 ? x >> 2 : x << 2 * pairs) >> 1, 1);
  std::int32_t root = fixed(1, 3);
  for (int step = 0; step < 5; ++step) {
    const std::int32_t cube = saturatingShift(highProduct(highProduct(root, root), root), 6);
    root = saturatingShift(highProduct(fixed(1.5, 3), root) - highProduct(half, cube), 3);
  }
  return {highProduct(root, kRootOfHalf) << std::max(pairs - 11, 0), std::min(pairs - 11, 0)};
}

std::int32_t fixedLogistic(std::int32_t x) {
  const std::int32_t value = std::abs(x) >> 9 >= 255 ? 32767 << 10 : interpolateLogistic(std::abs(x), 9);
  return (x >= 0 ? value + 512 : (1 << 25) - value + 511) >> 10;
}

std::int32_t fixedTanh(std::int32_t x) {
  const std::int32_t value = std::abs(x) >> 8 >= 255 ? 65535 << 8 : interpolateLogistic(std::abs(x), 8);
  return (x >= 0 ? value - (1 << 23) + 128 : (1 << 23) - value + 127) >> 8;
}

}  // namespace passlens::runtime::reference::numeric
