#include "runtime/backends/reference/numeric/FixedPointFunctions.h"

#include <array>
#include <cmath>
#include <numbers>

namespace passlens::runtime::reference::numeric {

using loops::fixed;
using loops::kRootOfHalf;
using loops::leadingZeros;
using loops::reciprocalOfOnePlus;
using loops::saturatingShift;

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

const std::array<std::uint16_t, 256>& logisticKnots() {
  static const std::array<std::uint16_t, 256> kKnots = [] {
    const auto at = [](double knot) { return 65536 / (1 + std::exp(-knot / 24)); };
    std::array<std::uint16_t, 256> knots{};
    for (int i = 0; i < 255; ++i) knots[i] = std::lround(at(i) + (at(i + 0.5) - (at(i) + at(i + 1)) / 2) / 2);
    knots[255] = 65535;
    return knots;
  }();
  return kKnots;
}

}  // namespace passlens::runtime::reference::numeric
