// Walks two strided operands at once, as broadcasting and copying do.
#pragma once

#include "runtime/cpu/Routine.h"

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

/// Shares the whole walk among threads, as calls of visit(Block).
template <class Visit>
void forEachBlock(ThreadPool& pool, std::span<const Axis> axes, double cyclesPerElement, const Visit& visit) {
  const Axis& across = axes.back();
  const std::span<const Axis> outer = axes.first(axes.size() - 1);
  std::int64_t rows = 1;
  for (const Axis& axis : outer) rows *= axis.extent;

  if (rows == 1) {
    constexpr std::int64_t kChunk = 64;
    return pool.forRanges(divideUp(across.extent, kChunk), cyclesPerElement * kChunk, [&](auto begin, auto end) {
      const std::int64_t first = begin * kChunk;
      visit(Block{{first * across.strides[0], first * across.strides[1]},
                  first,
                  1,
                  std::min(end * kChunk, across.extent) - first});
    });
  }
  pool.forRanges(rows, cyclesPerElement * across.extent + 4, [&](std::int64_t row, std::int64_t end) {
    while (row < end) {
      const Block block{offsetsAt(outer, row), row * across.extent,
                        std::min(outer.back().extent - row % outer.back().extent, end - row), across.extent};
      visit(block);
      row += block.rows;
    }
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
