#pragma once

#include <string>
#include <vector>

#include "core/ir/Tensor.h"

namespace passlens::views {

struct RankedClass {
  std::int64_t index = 0;
  double score = 0;   ///< Dequantised.
  std::string label;  ///< Empty if the labels do not fit.
};

/// The best classes of an output that is one row of scores; none for any other output.
/// Labels fit if there is one per score, or one more or fewer because only one side has a leading background class.
std::vector<RankedClass> topClasses(const Tensor& output, std::span<const std::string> labels, std::size_t most = 5);

}  // namespace passlens::views
