#pragma once

#include <string>
#include <vector>

#include "core/tensor/Tensor.h"

namespace passlens::test {

struct AwkwardGraph {
  std::string text;
  std::vector<Tensor> inputs;
};

/// A sound float32 model and inputs for it, made to tempt rewrites and kernels into errors that a tolerance on a whole
/// tensor would miss. It has exact zeros, outliers, masks, tiny, huge and cancelling constants, dynamic shapes,
/// convolutions large enough for Winograd, and operators such as Sign and Sqrt that magnify the last digit.
AwkwardGraph awkwardGraph(std::uint64_t seed);

}  // namespace passlens::test
