// rescale() and OutputStage of runtime/quantization for a vector at a time, with identical results.
#pragma once

#include <utility>

#include "runtime/backends/cpu/simd/Vectors.h"

namespace passlens::runtime::cpu::simd {

template <Rounding kRounding>
class Rescaler {
public:
  PASSLENS_INLINE Rescaler(Ints mantissas, Ints exponents)
      : evenMantissas_(as<Longs>(mantissas)), oddMantissas_(as<Longs>(mantissas) >> 32) {
    if constexpr (kRounding == Rounding::General) {
      left_ = exponents > 0 ? exponents : 0;
      right_ = left_ - exponents;
    } else {
      right_ = -exponents - 1;
      const Longs halves = as<Longs>(splat(1) << right_);
      evenNudge_ += halves << 32 >> 1;
      oddNudge_ += halves >> 32 << 31;
    }
  }

  PASSLENS_INLINE Rescaler(const Rescaling& rescaling, std::int64_t channel)
      : Rescaler(load<Ints>(rescaling.mantissas + channel), load<Ints>(rescaling.exponents + channel)) {}

  PASSLENS_INLINE Ints operator()(Ints sums) const {
    if constexpr (kRounding == Rounding::General) sums = as<Ints>(as<Unsigneds>(sums) << as<Unsigneds>(left_));
    const auto evenSums = as<Longs>(sums);
    const Longs oddSums = evenSums >> 32;
    Longs even = multiplyLow(evenSums, evenMantissas_) + evenNudge_;
    Longs odd = multiplyLow(oddSums, oddMantissas_) + oddNudge_;
    if constexpr (kRounding == Rounding::General) {
      const Ints high = highHalves(even << 1, odd << 1, std::make_index_sequence<kLanes>());
      const Ints below = as<Ints>(((Unsigneds{} + 1) << as<Unsigneds>(right_)) - 1);
      return (high >> right_) - ((high & below) > (below >> 1) - (high < 0));
    } else {
      // Both roundings are additions before a shift, so one sum holds them. The second sends ties away from zero by
      // taking 2^31 off for a negative sum, and that is the sum's sign bit where it stands.
      if constexpr (kRounding == Rounding::Shrinking) {
        even -= evenSums & 0x80000000U;
        odd -= oddSums & 0x80000000U;
      }
      return highHalves(even, odd, std::make_index_sequence<kLanes>()) >> right_;
    }
  }

private:
  template <std::size_t... kLane>
  PASSLENS_INLINE static Ints highHalves(Longs even, Longs odd, std::index_sequence<kLane...> /*lanes*/) {
    return __builtin_shufflevector(as<Ints>(even >> 32), as<Ints>(odd), (kLane + kLane % 2 * kLanes)...);
  }

  Longs evenMantissas_, oddMantissas_;
  Longs evenNudge_ = Longs{} + (1U << 30), oddNudge_ = evenNudge_;
  Ints left_{}, right_{};
};

/// Adds the zero point to rescaled values, clamps them and makes them bytes, four vectors at a time.
class Narrower {
public:
  PASSLENS_INLINE explicit Narrower(const Rescaling& rescaling)
      : zeroPoint_(Shorts{} + static_cast<std::int16_t>(rescaling.coding.zeroPoint)),
        min_(Bytes{} + rescaling.min),
        max_(Bytes{} + rescaling.max),
        flip_(Bytes{} + rescaling.coding.flip) {}

  /// Of the vectors compute(0) to compute(3).
  template <class Compute>
  PASSLENS_INLINE Bytes operator()(Compute compute) const {
    return clamp(narrowFour(compute(0), compute(1), compute(2), compute(3), zeroPoint_), min_, max_) ^ flip_;
  }

private:
  Shorts zeroPoint_;
  Bytes min_, max_, flip_;
};

/// Stores the first `channels` bytes of each of the first `pixels` quarters.
PASSLENS_INLINE void storeQuarters(std::byte* to, std::int64_t stride, Bytes quarters, std::int64_t pixels,
                                   std::int64_t channels) {
  if (pixels >= 4 && channels >= kLanes) [[likely]] {
    PASSLENS_UNROLL
    for (int i = 0; i < 4; ++i)
      store(to + i * stride, load<LaneBytes>(reinterpret_cast<std::byte*>(&quarters) + i * kLanes));
    return;
  }
  std::byte spilled[kVectorBytes];
  store(spilled, quarters);
  for (int i = 0; i < pixels && i < 4; ++i) storeUpTo(to + i * stride, load<LaneBytes>(spilled + i * kLanes), channels);
}

void rescale(const SumBlock& block, const Rescaling& rescaling);
void rescaleWide(const SumBlock& block, const WideRescaling& rescaling, SumPart part);

template <class Visit>
PASSLENS_INLINE void chooseRounding(const Rescaling& rescaling, Visit visit) {
  choose<Rounding::General, Rounding::Shrinking, Rounding::Rectified>(rescaling.rounding, visit);
}

}  // namespace passlens::runtime::cpu::simd
