#include "passes/edit/ShapeHistory.h"

#include <algorithm>

#include "core/ops/shapes/Axes.h"

namespace passlens::passes {
namespace {

/// Neighbouring axes of a Reshape's result that hold changed axes of its input, whose product was `before`.
struct ChangedAxes {
  std::size_t first;
  std::size_t last;
  std::int64_t before;
  std::int64_t after;
};

/// An axis spans the element strides from its own up to its extent times that. Axes whose spans overlap hold the same
/// elements.
ChangedAxes axesHolding(const Shape& from, std::size_t axis, const Shape& to) {
  const std::int64_t low = denseStrides(from)[axis];
  const std::int64_t high = low * from[axis];
  const std::vector<std::int64_t> strides = denseStrides(to);
  std::vector<std::size_t> found;
  for (std::size_t other = 0; other < to.size(); ++other) {
    if (to[other] > 1 && strides[other] < high && low < strides[other] * to[other]) found.push_back(other);
  }
  if (!found.empty()) return {found.front(), found.back()};

  // An axis of 1 spans nothing. It goes to another at the same stride, or else into the next one inwards.
  for (std::size_t other = axis == 0 ? 0 : 1; other < to.size(); ++other) {
    if (to[other] == 1 && strides[other] == low) found.push_back(other);
  }
  if (std::ranges::count(found, axis) > 0) return {axis, axis};
  const std::size_t inner =
      std::ranges::find_if(strides, [&](std::int64_t stride) { return stride < low; }) - strides.begin();
  const std::size_t chosen = found.empty() ? std::min(inner, to.size() - 1) : found.front();
  return {chosen, chosen};
}

}  // namespace

void ShapeHistory::add(const Shape& before, const Shape& after) {
  if (before != after && before.size() == after.size()) entries_.push_back({before, after});
}

std::optional<Shape> ShapeHistory::newImageSize(const Shape& oldSize) const {
  for (auto entry = entries_.rbegin(); entry != entries_.rend(); ++entry) {
    if (entry->before.size() == 4 && shapes::axesOf(entry->before, 1, 3) == oldSize)
      return shapes::axesOf(entry->after, 1, 3);
  }
  return std::nullopt;
}

std::optional<Shape> ShapeHistory::newParts(const Shape& parts, std::int64_t product) const {
  for (auto entry = entries_.rbegin(); parts.size() > 1 && entry != entries_.rend(); ++entry) {
    for (std::size_t first = 0; first + parts.size() <= entry->before.size(); ++first) {
      Shape now = shapes::axesOf(entry->after, first, first + parts.size());
      if (shapes::axesOf(entry->before, first, first + parts.size()) == parts && elementCount(now) == product)
        return now;
    }
  }
  const std::int64_t inner = elementCount(shapes::axesOf(parts, 1));
  if (product % inner != 0) return std::nullopt;
  return shapes::joined({product / inner}, shapes::axesOf(parts, 1));
}

std::optional<Shape> ShapeHistory::newReshapeTarget(const Shape& from, const Shape& to, const Shape& newFrom) const {
  if (to.empty() || from.size() != newFrom.size() || elementCount(from) <= 0) return std::nullopt;
  std::vector<ChangedAxes> groups;
  for (std::size_t axis = 0; axis < from.size(); ++axis) {
    if (from[axis] == newFrom[axis]) continue;
    const ChangedAxes held = axesHolding(from, axis, to);
    if (groups.empty() || groups.back().last < held.first) groups.push_back({held.first, held.last, 1, 1});
    groups.back().last = std::max(groups.back().last, held.last);
    groups.back().before *= from[axis];
    groups.back().after *= newFrom[axis];
  }
  Shape target = to;
  for (const auto& [first, last, before, after] : groups) {
    const Shape parts = shapes::axesOf(to, first, last + 1);
    const std::int64_t scaled = elementCount(parts) * after;
    const std::optional<Shape> now = scaled % before == 0 ? newParts(parts, scaled / before) : std::nullopt;
    if (!now) return std::nullopt;
    std::ranges::copy(*now, target.begin() + first);
  }
  return target;
}

}  // namespace passlens::passes
