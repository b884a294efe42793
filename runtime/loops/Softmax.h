// Softmax along rows. The integer forms fix what their outputs mean and ignore the scale, as LiteRT does.
#pragma once

#include <cmath>

#include "runtime/loops/Reciprocals.h"

namespace passlens::loops {

/// The form is called with each row, its greatest element, its length and its results. Those may lie where it does, if
/// they are of its type.
template <class Form, class Input, class Output>
void softmax(const Form& form, Index rows, Index length, const Input* input, Output* output) {
  for (Index row = 0; row < rows; ++row, input += length, output += length)
    form(input, *std::max_element(input, input + length), length, output);
}

struct FloatSoftmax {
  float beta;

  void operator()(const float* x, float greatest, Index length, float* y) const {
    float sum = 0;
    for (Index i = 0; i < length; ++i) sum += y[i] = std::exp((x[i] - greatest) * beta);
    for (Index i = 0; i < length; ++i) y[i] /= sum;
  }
};

struct ByteSoftmax {
  const std::int32_t* exponentials;  ///< In Q0, for each distance below the greatest element.
  int outputBits;
  std::int32_t min, max;

  /// In Q12.
  template <class Input>
  std::int32_t sum(const Input* x, Input greatest, Index length) const {
    std::int64_t total = 0;
    for (Index i = 0; i < length; ++i) total += roundingShift(exponentials[greatest - x[i]], 12);
    return saturated<std::int32_t>(total);
  }

  /// Turns an exponential into its share of the sum, in units of 2^-bits.
  static Multiplier shareOf(std::int32_t sum, int bits) {
    const Multiplier inverse = fixedReciprocal(sum);
    return {inverse.mantissa, inverse.exponent + bits - 12};
  }

  template <class Input, class Output>
  void operator()(const Input* x, Input greatest, Index length, Output* y) const {
    const Multiplier share = shareOf(sum(x, greatest, length), outputBits);
    for (Index i = 0; i < length; ++i) {
      const std::int32_t steps =
          roundingShift(highProduct(share.mantissa, exponentials[greatest - x[i]]), -share.exponent);
      y[i] = static_cast<Output>(std::min(steps + min, max));
    }
  }
};

struct ShortSoftmax {
  /// A weight's share is weight * inverse / 2^shift, rounded.
  struct Share {
    std::int32_t inverse;
    int shift;
  };

  Multiplier factor;
  Interpolation exponential, inverseOfOnePlus;

  /// Of a value less the greatest of its row.
  std::int16_t weightOf(std::int32_t difference) const {
    return exponential(saturated<std::int16_t>(std::int64_t{rescale(difference, factor)} + INT16_MAX));
  }

  Share shareOf(std::int64_t sum) const {
    // The sum is (1 + fraction) * 2^shift. The greatest element alone gives it 15 bits.
    const int shift = 63 - __builtin_clzll(static_cast<unsigned long long>(sum));
    const std::int64_t half = std::int64_t{1} << (shift - 1);
    return {inverseOfOnePlus(saturated<std::int16_t>((((sum << 16) + half) >> shift) - 65536 + INT16_MIN)), shift};
  }

  template <class T>
  void operator()(const T* x, T greatest, Index length, T* y) const {
    std::int64_t sum = 0;
    for (Index i = 0; i < length; ++i) sum += y[i] = weightOf(static_cast<std::int32_t>(x[i] - greatest));
    const auto [inverse, shift] = shareOf(sum);
    const std::int64_t half = std::int64_t{1} << (shift - 1);
    for (Index i = 0; i < length; ++i)
      y[i] = static_cast<T>(std::clamp<std::int64_t>((std::int64_t{y[i]} * inverse + half) >> shift, 0, INT16_MAX));
  }
};

}  // namespace passlens::loops
