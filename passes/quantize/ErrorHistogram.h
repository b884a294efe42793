// What rounding a tensor to a grid would do to the model's outputs, for any grid.
//
// A small change d of an element moves the outputs by g * d, where g is the element's gradient. So the histogram
// weighs each value by its squared gradient. Rounding errors are independent, and add up as squares. Values that are
// clipped, or lost between 0 and the first step, all err in one direction, so for those it also keeps signed sums.
#pragma once

#include <array>

#include "passes/quantize/Ranges.h"

namespace passlens::passes::quantize {

/// How far the values of other inputs may reach.
struct Tail {
  Range seen;
  Range bounds;       ///< No value ever leaves them.
  float stretch = 0;  ///< By this share, the largest values may exceed those that were seen.

  /// What a value that was seen stands for. Those far from the ends of the range stay nearly as they are.
  float reachOf(float value) const;
};

class ErrorHistogram {
public:
  /// Signed sums of different samples are kept apart, in so many sets.
  static constexpr std::size_t kSets = 8;

  ErrorHistogram() = default;
  /// Of one sample, which has that share in the whole. The gradients have the values' order.
  ErrorHistogram(std::span<const float> values, std::span<const float> gradients, std::size_t sample, float share);

  void add(const ErrorHistogram& other);

  /// The mean squared error of the outputs.
  double errorOn(const Grid& grid, const Tail& tail) const;

  /// The int8 grid with the least error.
  Grid bestGrid(const Tail& tail) const;

private:
  /// The values whose first 12 bits are `key`: an eighth of an octave.
  struct Bin {
    std::uint16_t key = 0;
    float weight = 0;
    std::array<float, kSets> gradients{}, products{};  ///< The sums of g, and of g times the value.
  };

  std::vector<Bin> bins_;  ///< Those that are not empty, by key.
};

}  // namespace passlens::passes::quantize
