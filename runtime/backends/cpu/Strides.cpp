#include "runtime/backends/cpu/Strides.h"

namespace passlens::runtime::cpu {

std::vector<Axis> mergedAxes(const Shape& shape, std::span<const std::int64_t> first,
                             std::span<const std::int64_t> second, std::int64_t elementBytes) {
  std::vector<Axis> axes;
  for (std::size_t i = 0; i < shape.size(); ++i) {
    if (shape[i] == 1) continue;
    const Axis axis{shape[i], {first[i] * elementBytes, second[i] * elementBytes}};
    if (!axes.empty() &&
        axes.back().strides == OffsetPair{axis.strides[0] * axis.extent, axis.strides[1] * axis.extent}) {
      axes.back() = {axes.back().extent * axis.extent, axis.strides};
    } else {
      axes.push_back(axis);
    }
  }
  while (axes.size() < 2) axes.insert(axes.begin(), Axis{1, {elementBytes, elementBytes}});
  return axes;
}

OffsetPair offsetsAt(std::span<const Axis> axes, std::int64_t index) {
  OffsetPair offsets{};
  for (auto axis = axes.rbegin(); index > 0; index /= axis++->extent) {
    for (const int side : {0, 1}) offsets[side] += index % axis->extent * axis->strides[side];
  }
  return offsets;
}

StridedCopy::StridedCopy(const Shape& shape, std::span<const std::int64_t> fromStrides,
                         std::span<const std::int64_t> toStrides, std::size_t elementBytes)
    : axes_(mergedAxes(shape, fromStrides, toStrides, static_cast<std::int64_t>(elementBytes))),
      size_(static_cast<std::int64_t>(elementBytes)) {
  const auto [from, to] = axes_.back().strides;
  if (to != size_) return;
  if (from == size_ || from == 0) {
    form_ = from == 0 ? Form::Fill : Form::Rows;
    return;
  }
  const auto dense = std::ranges::find_if(axes_, [&](const Axis& axis) { return axis.strides[0] == size_; });
  if (dense == axes_.end()) return;
  form_ = Form::Transposition;
  std::rotate(dense, dense + 1, axes_.end() - 1);
}

void StridedCopy::operator()(Machine machine, const std::byte* from, std::byte* to) const {
  const OffsetPair down = axes_[axes_.size() - 2].strides;
  const OffsetPair across = axes_.back().strides;
  const double cycles = form_ == Form::Rows || form_ == Form::Fill ? size_ / 16.0 : 1;
  forEachBlock(machine.pool, axes_, cycles, [&](const Block& block) {
    const std::byte* source = from + block.offsets[0];
    std::byte* target = to + block.offsets[1];
    const MatrixCopy rows{source, down[0], target, down[1], block.rows, block.columns * size_};
    switch (form_) {
      case Form::Rows:
        return machine.simd.copyRows(rows);
      case Form::Fill:
        return machine.simd.fillRows(size_, rows);
      case Form::Transposition:
        return machine.simd.transpose(size_, {source, across[0], target, down[1], block.columns, block.rows});
      case Form::Elements:
        for (std::int64_t row = 0; row < block.rows; ++row, source += down[0], target += down[1]) {
          machine.simd.copyRows({source, across[0], target, across[1], block.columns, size_});
        }
    }
  });
}

}  // namespace passlens::runtime::cpu
