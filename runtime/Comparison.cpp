#include "runtime/Comparison.h"

#include <algorithm>
#include <cmath>

#include "core/ir/TensorValues.h"
#include "core/support/Error.h"

namespace passlens::runtime {

std::optional<std::string> findMismatch(const Tensor& found, const Tensor& expected, const Tolerance& tolerance) {
  if (found.type != expected.type || found.shape != expected.shape) {
    return fmt::format("it is {}, not {}", specText(found), specText(expected));
  }
  if (found.data == expected.data) return std::nullopt;
  const auto mismatchAt = [&](std::int64_t index) {
    return fmt::format("element {} is {}, not {}", index, elementText(found, index), elementText(expected, index));
  };

  const bool complex = found.type == ElementType::Complex64 || found.type == ElementType::Complex128;
  if (found.type == ElementType::String) {
    const auto ours = unpackStrings(found.as<std::byte>());
    const auto differs = std::ranges::mismatch(ours, unpackStrings(expected.as<std::byte>())).in1;
    return differs == ours.end() ? std::nullopt : std::optional(mismatchAt(differs - ours.begin()));
  }
  if (!isNumeric(found.type) && !complex) return "its bytes differ";
  if (!isFloat(found.type) && !complex) {
    for (std::int64_t i = 0; i < found.count(); ++i) {
      if (storedInteger(found.type, found.data.data(), i) != storedInteger(found.type, expected.data.data(), i)) {
        return mismatchAt(i);
      }
    }
    return std::nullopt;
  }

  const std::vector<double> ours = realValues(found);
  const std::vector<double> theirs = realValues(expected);
  double largest = 0;
  double worstError = 0;
  std::size_t worst = 0;
  for (std::size_t i = 0; i < ours.size(); ++i) {
    if (std::isfinite(theirs[i])) largest = std::max(largest, std::abs(theirs[i]));
    if (ours[i] == theirs[i] || (std::isnan(ours[i]) && std::isnan(theirs[i]))) continue;
    const double error = std::isnan(ours[i] - theirs[i]) ? INFINITY : std::abs(ours[i] - theirs[i]);
    if (error > worstError) std::tie(worstError, worst) = std::pair(error, i);
  }
  const double allowed = tolerance.absolute + tolerance.relative * largest;
  if (worstError <= allowed) return std::nullopt;
  return fmt::format("{} (off by {:.3g}, allowed {:.3g})", mismatchAt(complex ? worst / 2 : worst), worstError,
                     allowed);
}

}  // namespace passlens::runtime
