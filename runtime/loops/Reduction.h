// Operators that fold the elements along some axes.
#pragma once

#include <cmath>

#include "runtime/loops/FixedPoint.h"
#include "runtime/loops/Walk.h"

namespace passlens::loops {

/// Each result is finish(step(... step(start, x0) ..., xn)), with the elements in row-major order. The first steps of
/// the two walks are through the input, along the axes that stay and along those that go.
template <class Folder, class Input, class Output>
void reduce(const Folder& folder, Walk kept, Walk folded, const Input* input, Output* output) {
  forEachElement(kept, [&](Index first, Index /*unused*/) {
    auto value = folder.start;
    forEachElement(folded, [&](Index at, Index /*unused*/) { value = folder.step(value, input[first + at]); });
    *output++ = static_cast<Output>(folder.finish(value));
  });
}

/// A sum has the divisor 1.
template <class T>
struct Mean {
  T start, divisor;

  T step(T sum, T x) const { return sumOf(sum, x); }
  T finish(T sum) const { return sum / divisor; }
};

template <class T, bool kIsGreatest>
struct Extreme {
  T start;

  T step(T best, T x) const { return kIsGreatest ? std::max(best, x) : std::min(best, x); }
  T finish(T best) const { return best; }
};

struct QuantizedMean {
  std::int64_t start;  ///< It takes off the zero points of all the elements.
  Multiplier multiplier;
  OutputStage output;

  std::int64_t step(std::int64_t sum, std::int64_t x) const { return sum + x; }
  std::int32_t finish(std::int64_t sum) const { return output(rescale(static_cast<std::int32_t>(sum), multiplier)); }
};

/// Rescales in float like LiteRT's default kernel, since its reference kernel reads these bytes as unsigned.
struct Int8Sum {
  std::int64_t start;
  float factor, offset;
  OutputStage output;

  std::int64_t step(std::int64_t sum, std::int64_t x) const { return sum + x; }
  std::int32_t finish(std::int64_t sum) const {
    const float steps = std::round(static_cast<float>(sum) * factor + offset);
    return output(static_cast<std::int32_t>(std::fmin(std::fmax(steps, -256.0F), 256.0F)));
  }
};

/// The position of the first greatest, or least, along the middle axis of [outer, extent, inner].
template <class Input, class Output>
void findExtreme(bool isGreatest, Index outer, Index extent, Index inner, const Input* input, Output* output) {
  for (Index at = 0; at < outer * inner; ++at) {
    const Input* line = input + at / inner * extent * inner + at % inner;
    Index best = 0;
    for (Index i = 1; i < extent; ++i) {
      if (isGreatest ? line[i * inner] > line[best * inner] : line[i * inner] < line[best * inner]) best = i;
    }
    output[at] = static_cast<Output>(best);
  }
}

}  // namespace passlens::loops
