// The arithmetic of convolutions and matrix products: how inputs and weights are summed, and what becomes of a sum.
#pragma once

#include "runtime/loops/FixedPoint.h"

namespace passlens::loops {

/// The weights are floats, or anything that gives a float for an index.
struct FloatProducts {
  using Sum = float;

  Clamp<float> clamp;

  template <class Weights>
  Sum product(float x, const Weights& weights, Index at) const {
    return x * weights[at];
  }

  template <class Weights>
  Sum dot(const float* x, const Weights& weights, Index at, Index length) const {
    // Separate partial sums let the compiler use vector instructions.
    float lanes[4] = {};
    for (; length >= 4; length -= 4, x += 4, at += 4) {
      for (int lane = 0; lane < 4; ++lane) lanes[lane] += x[lane] * weights[at + lane];
    }
    for (Index i = 0; i < length; ++i) lanes[0] += x[i] * weights[at + i];
    return (lanes[0] + lanes[1]) + (lanes[2] + lanes[3]);
  }

  float finish(Sum sum, const float* bias, Index channel) const { return clamp(sum + (bias ? bias[channel] : 0)); }
};

/// Inputs and weights, less their zero points, fit 16 bits. The sums of 8-bit inputs wrap to 32 bits, and so may be
/// taken as uint32.
template <class SumType>
struct IntegerProducts {
  using Sum = SumType;

  std::int32_t inputZeroPoint, weightZeroPoint;
  const Multiplier* multipliers;  ///< Null if the sums are the results.
  Index multiplierStep;           ///< 1 if each channel has its own, and else 0.
  bool isWide;                    ///< Whether all 64 bits of a sum count.
  OutputStage output;

  template <class Input, class Weight>
  std::int32_t product(Input x, const Weight* weights, Index at) const {
    return static_cast<std::int16_t>(x - inputZeroPoint) * static_cast<std::int16_t>(weights[at] - weightZeroPoint);
  }

  template <class Input, class Weight>
  Sum dot(const Input* x, const Weight* weights, Index at, Index length) const {
    Sum sum = 0;
    Index done = 0;
    // Compilers make vector instructions of loops whose length they know.
    const auto addBlocks = [&](auto size) {
      for (; done + size <= length; done += size) {
        std::conditional_t<sizeof(Input) + sizeof(Weight) < 4, std::int32_t, std::int64_t> block = 0;
#pragma GCC unroll 8
        for (Index i = 0; i < decltype(size)::value; ++i) block += product(x[done + i], weights, at + done + i);
        sum += static_cast<Sum>(block);
      }
    };
    addBlocks(std::integral_constant<Index, 16>());
    addBlocks(std::integral_constant<Index, 8>());
    addBlocks(std::integral_constant<Index, 1>());
    return sum;
  }

  template <class Bias>
  std::int64_t finish(Sum sum, const Bias* bias, Index channel) const {
    if (bias) sum = sumOf(sum, static_cast<Sum>(bias[channel]));
    if (!multipliers) return static_cast<std::int32_t>(sum);
    const Multiplier factor = multipliers[channel * multiplierStep];
    return output(sizeof(Sum) > 4 && isWide ? rescaleWide(sum, factor)
                                            : rescale(static_cast<std::int32_t>(sum), factor));
  }
};

}  // namespace passlens::loops
