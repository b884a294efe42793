#pragma once

#include "core/ir/Tensor.h"

namespace passlens::runtime {

/// Floats agree within absolute + relative * (the largest finite magnitude in the expected tensor).
struct Tolerance {
  double relative = 1e-4;
  double absolute = 1e-6;
};

/// How `found` differs from `expected`, or nothing if it does not. Integers and strings must be identical; equal
/// infinities and paired NaNs agree.
std::optional<std::string> findMismatch(const Tensor& found, const Tensor& expected, const Tolerance& tolerance = {});

}  // namespace passlens::runtime
