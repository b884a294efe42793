// Pools, one pixel at a time. They work on stored values and never rescale.
#pragma once

#include <cmath>

#include "runtime/loops/Window.h"

namespace passlens::loops {

/// Each channel is finish(step(... step(start, x0) ..., xn), the number of taps inside the image).
template <class T, class Input, class Output, class Step, class Finish>
void foldPatch(const Window& window, const Patch<Input>& patch, Output* pixel, T start, Step step, Finish finish) {
  for (Index channel = 0; channel < window.outputChannels; ++channel) {
    T value = start;
    window.forEachTap(patch, [&](const Input* x, Index /*tap*/) { value = step(value, static_cast<T>(x[channel])); });
    pixel[channel] = static_cast<Output>(finish(value, std::int64_t{patch.down.count} * patch.across.count));
  }
}

template <class T>
struct MaxPool {
  Window window;
  Clamp<T> clamp;

  template <class Input, class Output>
  void operator()(const Patch<Input>& patch, Output* pixel) const {
    foldPatch(
        window, patch, pixel, clamp.min, [](T a, T b) { return std::max(a, b); },
        [&](T max, std::int64_t /*count*/) { return clamp(max); });
  }
};

struct FloatAveragePool {
  Window window;
  std::int64_t leastDivisor;  ///< The window's area if the padding counts as zeros, and else 1.
  bool isOfSquares;           ///< It then gives the root of their mean.
  Clamp<float> clamp;

  void operator()(const Patch<float>& patch, float* pixel) const {
    foldPatch(
        window, patch, pixel, 0.0F, [&](float sum, float x) { return sum + (isOfSquares ? x * x : x); },
        [&](float sum, std::int64_t count) {
          const float mean = sum / static_cast<float>(std::max(count, leastDivisor));
          return clamp(isOfSquares ? std::sqrt(mean) : mean);
        });
  }
};

struct IntegerAveragePool {
  Window window;
  std::int64_t leastDivisor;
  std::int64_t zeroPoint;
  Clamp<std::int64_t> clamp;

  template <class Input, class Output>
  void operator()(const Patch<Input>& patch, Output* pixel) const {
    foldPatch(window, patch, pixel, std::int64_t{0}, sumOf<std::int64_t>, [&](std::int64_t sum, std::int64_t count) {
      const std::int64_t divisor = std::max(count, leastDivisor);
      return clamp(roundedQuotient(sum + (divisor - count) * zeroPoint, divisor));
    });
  }
};

}  // namespace passlens::loops
