#pragma once

#include <compare>
#include <functional>
#include <variant>

#include "core/tensor/Shape.h"

namespace passlens {

/// The number of an element within its bag.
struct ElemID {
  std::int64_t value = 0;

  auto operator<=>(const ElemID&) const = default;
};

/// The elements offset, offset + stride, ... of a bag.
struct Run {
  std::int64_t offset = 0;
  std::int64_t stride = 1;
  std::int64_t count = 0;

  bool operator==(const Run&) const = default;
};

/// Maps the indices of a shape to the elements of a bag, at no cost per element.
/// Features are shaped [batch, height, width, depth] and kernels [count, height, width, depth], whatever their layout.
struct Layout {
  /// Row-major from element 0, for any shape, even a dynamic one. BHWC for a feature, NHWC for a kernel.
  struct Dense {
    bool operator==(const Dense&) const = default;
  };
  /// A stride of 0 broadcasts.
  struct Strided {
    std::int64_t offset = 0;
    std::vector<std::int64_t> strides;
    bool operator==(const Strided&) const = default;
  };
  /// The runs list the elements in row-major order of their indices.
  struct Generic {
    std::vector<Run> runs;
    bool operator==(const Generic&) const = default;
  };

  std::variant<Dense, Strided, Generic> form;

  /// BCHW for a feature, NCHW for a kernel.
  static Layout channelsFirst(const Shape& shape);
  /// BC: one value per batch and channel, seen at every position.
  static Layout perChannel(const Shape& shape);
  /// The same mapping as `other`, as runs.
  static Layout generic(const Layout& other, const Shape& shape);

  bool isDense() const { return std::holds_alternative<Dense>(form); }
  ElemID at(const Shape& shape, std::span<const std::int64_t> index) const;

  /// The first element, if the others follow it without gaps in row-major order; otherwise -1.
  std::int64_t contiguousOffset(const Shape& shape) const;

  /// Visits the elements in row-major order of their indices, in runs as long as the layout allows.
  void forEachRun(const Shape& shape, const std::function<void(const Run&)>& visit) const;

  /// Whether it maps every index of the shape to one of `bagSize` elements.
  bool fits(const Shape& shape, std::int64_t bagSize) const;

  bool operator==(const Layout&) const = default;
};

/// Copies the elements that a layout picks from `bag` to consecutive places in `dense`, and back.
void gather(const Layout& layout, const Shape& shape, std::size_t elementBytes, const std::byte* bag, std::byte* dense);
void scatter(const Layout& layout, const Shape& shape, std::size_t elementBytes, const std::byte* dense,
             std::byte* bag);

}  // namespace passlens
