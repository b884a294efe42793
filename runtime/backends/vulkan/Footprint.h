#pragma once

#include <cstdint>

namespace passlens::runtime::vulkan {

/// The bytes that a command may touch: from `first` to `end`, the first `width` of every `period`. The parts of a
/// concatenation along an inner axis are stripes of this kind.
struct Footprint {
  std::int64_t first = 0, end = 0;
  std::int64_t period = 1, width = 1;

  bool meets(const Footprint& other) const {
    if (end <= other.first || other.end <= first) return false;
    if (period != other.period) return true;
    const std::int64_t distance = ((other.first - first) % period + period) % period;
    return distance < width || period - distance < other.width;
  }
};

}  // namespace passlens::runtime::vulkan
