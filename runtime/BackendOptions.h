#pragma once

#include <string>

namespace passlens::runtime {

struct BackendOptions {
  int threads = 1;
  std::string gpu;       ///< A Vulkan device's position or part of its name. Empty: the best one.
  bool float16 = false;  ///< Lets `vulkan` compute floats in 16 bits.

  bool operator==(const BackendOptions&) const = default;
};

}  // namespace passlens::runtime
