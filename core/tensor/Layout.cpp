#include "core/tensor/Layout.h"

#include <algorithm>
#include <cstring>

namespace passlens {
namespace {

/// The axes as runs from offset 0, outermost first, without those of extent 1 and with neighbours merged where one
/// continues the other.
std::vector<Run> mergedAxes(const Shape& shape, const std::vector<std::int64_t>& strides) {
  std::vector<Run> axes;
  for (std::size_t i = 0; i < shape.size(); ++i) {
    if (shape[i] == 1) continue;
    if (!axes.empty() && axes.back().stride == strides[i] * shape[i]) {
      axes.back() = {0, strides[i], axes.back().count * shape[i]};
    } else {
      axes.push_back({0, strides[i], shape[i]});
    }
  }
  if (axes.empty()) axes.push_back({0, 1, 1});
  return axes;
}

/// Widens [lowest, highest] by one axis. False on overflow.
bool extend(std::int64_t stride, std::int64_t count, std::int64_t& lowest, std::int64_t& highest) {
  std::int64_t reach = 0;
  std::int64_t& end = stride < 0 ? lowest : highest;
  return !__builtin_mul_overflow(stride, count - 1, &reach) && !__builtin_add_overflow(end, reach, &end);
}

template <std::size_t kWidth>
void copyElements(const std::byte* from, std::int64_t fromStride, std::byte* into, std::int64_t intoStride,
                  std::int64_t count) {
  constexpr auto kStep = static_cast<std::int64_t>(kWidth);
  for (std::int64_t i = 0; i < count; ++i) {
    std::memcpy(into + i * intoStride * kStep, from + i * fromStride * kStep, kWidth);
  }
}

void copyRun(std::size_t width, const std::byte* from, std::int64_t fromStride, std::byte* into,
             std::int64_t intoStride, std::int64_t count) {
  if (fromStride == 1 && intoStride == 1) {
    std::memcpy(into, from, count * width);
    return;
  }
  const auto copy = width == 1   ? copyElements<1>
                    : width == 2 ? copyElements<2>
                    : width == 4 ? copyElements<4>
                    : width == 8 ? copyElements<8>
                                 : copyElements<16>;
  copy(from, fromStride, into, intoStride, count);
}

}  // namespace

Layout Layout::channelsFirst(const Shape& shape) {
  const std::int64_t plane = shape.at(1) * shape.at(2);
  return {Strided{0, {plane * shape.at(3), shape[2], 1, plane}}};
}

Layout Layout::perChannel(const Shape& shape) { return {Strided{0, {shape.at(3), 0, 0, 1}}}; }

Layout Layout::generic(const Layout& other, const Shape& shape) {
  Generic generic;
  other.forEachRun(shape, [&](const Run& run) { generic.runs.push_back(run); });
  return {std::move(generic)};
}

ElemID Layout::at(const Shape& shape, std::span<const std::int64_t> index) const {
  if (const auto* strided = std::get_if<Strided>(&form)) {
    std::int64_t element = strided->offset;
    for (std::size_t axis = 0; axis < index.size(); ++axis) element += index[axis] * strided->strides[axis];
    return {element};
  }
  std::int64_t flat = 0;
  for (std::size_t axis = 0; axis < index.size(); ++axis) flat = flat * shape[axis] + index[axis];
  if (const auto* generic = std::get_if<Generic>(&form)) {
    for (const Run& run : generic->runs) {
      if (flat < run.count) return {run.offset + flat * run.stride};
      flat -= run.count;
    }
  }
  return {flat};
}

std::int64_t Layout::contiguousOffset(const Shape& shape) const {
  if (isDense() || elementCount(shape) == 0) return 0;
  if (const auto* strided = std::get_if<Strided>(&form)) {
    const std::vector<Run> axes = mergedAxes(shape, strided->strides);
    return axes.size() == 1 && axes[0].stride == 1 ? strided->offset : -1;
  }
  const std::vector<Run>& runs = std::get<Generic>(form).runs;
  std::int64_t next = runs.front().offset;
  for (const Run& run : runs) {
    if (run.offset != next || (run.stride != 1 && run.count > 1)) return -1;
    next += run.count;
  }
  return runs.front().offset;
}

void Layout::forEachRun(const Shape& shape, const std::function<void(const Run&)>& visit) const {
  const std::int64_t count = elementCount(shape);
  if (count <= 0) return;
  if (isDense()) return visit({0, 1, count});
  if (const auto* generic = std::get_if<Generic>(&form)) {
    for (const Run& run : generic->runs) visit(run);
    return;
  }

  const auto& strided = std::get<Strided>(form);
  std::vector<Run> outer = mergedAxes(shape, strided.strides);
  Run run{strided.offset, outer.back().stride, outer.back().count};
  outer.pop_back();
  std::vector<std::int64_t> index(outer.size());
  for (std::int64_t left = count / run.count; left > 0; --left) {
    visit(run);
    for (std::size_t axis = outer.size(); axis-- > 0;) {
      run.offset += outer[axis].stride;
      if (++index[axis] < outer[axis].count) break;
      run.offset -= outer[axis].stride * outer[axis].count;
      index[axis] = 0;
    }
  }
}

bool Layout::fits(const Shape& shape, std::int64_t bagSize) const {
  const std::int64_t count = elementCount(shape);
  if (count == kDynamic || bagSize == kDynamic) return isDense() && count == bagSize;
  if (isDense()) return count <= bagSize;
  if (const auto* strided = std::get_if<Strided>(&form)) {
    if (strided->strides.size() != shape.size()) return false;
    std::int64_t lowest = strided->offset;
    std::int64_t highest = strided->offset;
    for (std::size_t axis = 0; axis < shape.size(); ++axis) {
      if (!extend(strided->strides[axis], shape[axis], lowest, highest)) return false;
    }
    return count == 0 || (lowest >= 0 && highest < bagSize);
  }
  std::int64_t left = count;
  for (const Run& run : std::get<Generic>(form).runs) {
    std::int64_t lowest = run.offset;
    std::int64_t highest = run.offset;
    if (run.count < 1 || run.count > left || !extend(run.stride, run.count, lowest, highest)) return false;
    if (lowest < 0 || highest >= bagSize) return false;
    left -= run.count;
  }
  return left == 0;
}

void gather(const Layout& layout, const Shape& shape, std::size_t elementBytes, const std::byte* bag,
            std::byte* dense) {
  layout.forEachRun(shape, [&](const Run& run) {
    copyRun(elementBytes, bag + run.offset * elementBytes, run.stride, dense, 1, run.count);
    dense += run.count * elementBytes;
  });
}

void scatter(const Layout& layout, const Shape& shape, std::size_t elementBytes, const std::byte* dense,
             std::byte* bag) {
  layout.forEachRun(shape, [&](const Run& run) {
    copyRun(elementBytes, dense, 1, bag + run.offset * elementBytes, run.stride, run.count);
    dense += run.count * elementBytes;
  });
}

}  // namespace passlens
