// The two steps of a softmax of int16 values: a weight for each value, and its share of the sum of the weights.
#pragma once

#include <bit>
#include <cmath>

#include "runtime/backends/reference/numeric/ByteExponentials.h"
#include "runtime/quantization/LookupTable.h"

namespace passlens::runtime::reference::numeric {

class Int16Exponentials {
public:
  /// A weight's share is weight * inverse / 2^shift, rounded.
  struct Share {
    std::int32_t inverse;
    int shift;
  };

  explicit Int16Exponentials(const OpCall& call)
      : factor_(splitMultiplier(call.input(0).scale() * betaOf(call) / (10.0 / 65535))) {}

  /// Of a value less the greatest of its row.
  std::int16_t operator()(std::int32_t difference) const {
    static const InterpolatedTable kExp({10.0F / 65535, INT16_MAX}, kUnit,
                                        std::function([](double x) { return std::exp(x); }));
    return kExp(saturate(std::int64_t{rescale(difference, factor_)} + INT16_MAX));
  }

  static Share shareOf(std::int64_t sum) {
    static const InterpolatedTable kInverse({1.0F / 65535, INT16_MIN}, kUnit,
                                            std::function([](double x) { return 1 / (1 + x); }));
    // The sum is (1 + fraction) * 2^shift. The maximum alone gives it 15 bits.
    const int shift = static_cast<int>(std::bit_width(static_cast<std::uint64_t>(sum))) - 1;
    const std::int64_t half = std::int64_t{1} << (shift - 1);
    return {kInverse(saturate((((sum << 16) + half) >> shift) - 65536 + INT16_MIN)), shift};
  }

private:
  static constexpr InterpolatedTable::Scale kUnit{2.0F / 65535, 0};

  static std::int16_t saturate(std::int64_t x) { return std::clamp<std::int64_t>(x, INT16_MIN, INT16_MAX); }

  Multiplier factor_;
};

}  // namespace passlens::runtime::reference::numeric
