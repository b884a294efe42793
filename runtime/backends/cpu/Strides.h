// Walks two strided operands at once, as broadcasting and copying do.
#pragma once

#include "runtime/backends/cpu/Routine.h"

namespace passlens::runtime::cpu {

using OffsetPair = std::array<std::int64_t, 2>;

struct Axis {
  std::int64_t extent = 1;
  OffsetPair strides{};
};

/// The fewest axes, but at least two, that make the same walk. Strides come in elements and leave in bytes.
std::vector<Axis> mergedAxes(const Shape& shape, std::span<const std::int64_t> first,
                             std::span<const std::int64_t> second, std::int64_t elementBytes);

/// Where the walk is after so many steps.
OffsetPair offsetsAt(std::span<const Axis> axes, std::int64_t index);

/// Rows lie along the last axis but one, and a block is some of them, with all their columns or a part.
struct Block {
  OffsetPair offsets;
  std::int64_t firstElement;  ///< In row-major order.
  std::int64_t rows, columns;
};

/// A long row is cut only at multiples of so many elements.
constexpr std::int64_t kRowChunk = 64;

/// Calls visit(Block) for the elements from `first` up to `end`, in row-major order.
template <class Visit>
void forEachBlockWithin(std::span<const Axis> axes, std::int64_t first, std::int64_t end, const Visit& visit) {
  const Axis& across = axes.back();
  const std::span<const Axis> outer = axes.first(axes.size() - 1);
  while (first < end) {
    const std::int64_t row = first / across.extent;
    const std::int64_t column = first % across.extent;
    Block block{offsetsAt(outer, row), first, 1, std::min(across.extent - column, end - first)};
    for (const int side : {0, 1}) block.offsets[side] += column * across.strides[side];
    if (column == 0 && end - first > across.extent)
      block.rows = std::min(outer.back().extent - row % outer.back().extent, (end - first) / across.extent);
    visit(block);
    first += block.rows * block.columns;
  }
}

/// Shares the whole walk among threads, as calls of visit(Block).
template <class Visit>
void forEachBlock(ThreadPool& pool, std::span<const Axis> axes, double cyclesPerElement, const Visit& visit) {
  std::int64_t elements = 1;
  for (const Axis& axis : axes) elements *= axis.extent;
  const std::int64_t unit = elements == axes.back().extent ? kRowChunk : axes.back().extent;
  pool.forRanges(divideUp(elements, unit), cyclesPerElement * unit + 4, [&](std::int64_t first, std::int64_t end) {
    forEachBlockWithin(axes, first * unit, std::min(end * unit, elements), visit);
  });
}

/// Copies elements of 1, 2, 4 or 8 bytes from one strided layout to another. It may read past the source's end.
class StridedCopy {
public:
  StridedCopy(const Shape& shape, std::span<const std::int64_t> fromStrides, std::span<const std::int64_t> toStrides,
              std::size_t elementBytes);

  void operator()(Machine machine, const std::byte* from, std::byte* to) const;

private:
  enum class Form { Rows, Fill, Transposition, Elements };

  std::vector<Axis> axes_;
  std::int64_t size_;
  Form form_ = Form::Elements;
};

}  // namespace passlens::runtime::cpu
