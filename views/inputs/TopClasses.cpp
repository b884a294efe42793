#include "views/inputs/TopClasses.h"

#include <algorithm>
#include <cmath>

#include "core/ir/TensorValues.h"
#include "core/support/Text.h"

namespace passlens::views {

std::vector<RankedClass> topClasses(const Tensor& output, std::span<const std::string> labels, std::size_t most) {
  const bool holdsScores = isFloat(output.type) || output.isQuantized();
  if (!holdsScores || output.count() < 2 || *std::ranges::max_element(output.shape) != output.count()) return {};

  std::vector<RankedClass> classes;
  for (const double score : realValues(output)) classes.push_back({std::ssize(classes), score});
  std::ranges::stable_sort(classes, std::greater(),
                           [](const RankedClass& c) { return std::isnan(c.score) ? -INFINITY : c.score; });
  classes.resize(std::min(most, classes.size()));

  const std::int64_t shift = std::ssize(labels) - output.count();
  if (labels.empty() || std::abs(shift) > 1) return classes;
  for (RankedClass& ranked : classes)
    ranked.label = ranked.index + shift < 0 ? "background" : printable(labels[ranked.index + shift]);
  return classes;
}

}  // namespace passlens::views
