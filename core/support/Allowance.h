#pragma once

#include <cstdint>

#include "core/support/Error.h"
#include "core/support/Limits.h"

namespace passlens {

/// The memory that a reader may fill from one file. A file can name one of its parts any number of times, so its own
/// size bounds nothing.
class Allowance {
public:
  explicit Allowance(std::uint64_t fileBytes) { grant(fileBytes); }

  /// For a further file that belongs to the model.
  void grant(std::uint64_t fileBytes) { left_ += limits::kGrowthFactor * fileBytes; }

  /// Call before making `count` items of `size` bytes. Throws Unsupported once there are too many.
  void spend(std::uint64_t count, std::uint64_t size = 1) {
    if (size > 0 && count > left_ / size) {
      unsupported("the file repeats its parts too often: the limit is {} times its size, plus {} GiB",
                  limits::kGrowthFactor, limits::kGrowthBytes >> 30);
    }
    left_ -= count * size;
  }

private:
  std::uint64_t left_ = limits::kGrowthBytes;
};

/// About what an entity takes in a module, apart from its name and lists.
constexpr std::uint64_t kEntityBytes = 512;

}  // namespace passlens
