#include "runtime/backends/cpu/Panels.h"

#include <cstring>

namespace passlens::runtime::cpu {

PanelLayout::PanelLayout(const Microkernels& simd, Arithmetic arithmetic, const FilterShape& shape)
    : simd_(&simd),
      arithmetic_(arithmetic),
      shape_(shape),
      valuesPerStep_(arithmetic == Arithmetic::Float   ? 1
                     : arithmetic == Arithmetic::Bytes ? 4
                                                       : 2),
      stepBytes_(arithmetic == Arithmetic::NarrowWords ? 2 : 4),
      runs_(shape.window.height * (shape.joinsColumns ? 1 : shape.window.width)),
      stepsPerRun_(divideUp(shape.depth * (shape.joinsColumns ? shape.window.width : 1), valuesPerStep_)) {
  const std::int64_t groupChannels = shape.channels / shape.groups;
  const int mostVectors = shape.hasOnePixel                 ? kMostPanelVectors
                          : arithmetic == Arithmetic::Float ? simd.floatPanelVectors
                                                            : simd.integerPanelVectors;
  for (std::int64_t group = 0; group < shape.groups; ++group) {
    // Even widths, since a narrow panel left over at the end would keep few registers busy.
    std::int64_t left = groupChannels;
    for (std::int64_t count = divideUp(left, mostVectors * simd.lanes); count > 0; --count) {
      const auto width = static_cast<int>(divideUp(left, count * simd.lanes) * simd.lanes);
      const auto channels = static_cast<int>(std::min<std::int64_t>(width, left));
      panels_.push_back({(group + 1) * groupChannels - left, channels, width, group, bytes_});
      bytes_ += static_cast<std::int64_t>(alignUp(panelBytes(width), Buffer::kAlignment));
      left -= channels;
    }
  }
}

void PanelLayout::packFloats(const Panel& panel, const FilterView& filter, std::byte* packed) const {
  const std::int64_t stride = 4 * panel.width;
  std::memset(packed, 0, panel.channels < panel.width ? panelBytes(panel.width) : stride);
  if (filter.bias) std::memcpy(packed, filter.bias + 4 * panel.firstChannel, 4 * panel.channels);
  packed += stride;
  for (std::int64_t y = 0; y < shape_.window.height; ++y) {
    for (std::int64_t x = 0; x < shape_.window.width; ++x, packed += shape_.depth * stride) {
      const std::byte* tap = filter.data + 4 * (panel.firstChannel * filter.channelStride + y * filter.rowStride +
                                                x * filter.columnStride);
      if (filter.depthStride == 1) {
        simd_->transpose(4, {tap, 4 * filter.channelStride, packed, stride, panel.channels, shape_.depth});
        continue;
      }
      // Constants have no slack for a partial vector to read into.
      if (panel.channels == panel.width) {
        simd_->copyRows({tap, 4 * filter.depthStride, packed, stride, shape_.depth, stride});
        continue;
      }
      for (std::int64_t k = 0; k < shape_.depth; ++k) {
        std::memcpy(packed + k * stride, tap + 4 * k * filter.depthStride, 4 * panel.channels);
      }
    }
  }
}

void PanelLayout::packIntegers(const Panel& panel, const FilterView& filter, ByteCoding coding,
                               std::int32_t inputZeroPoint, std::byte* packed, std::byte* scratch,
                               std::int32_t* weightSums) const {
  const std::int64_t runBytes = stepsPerRun_ * stepBytes_;
  const std::int64_t tapBytes = shape_.depth * stepBytes_ / valuesPerStep_;
  const std::int64_t channelBytes = shape_.planes * runs_ * runBytes;
  std::memset(scratch, 0, panel.width * channelBytes);
  auto* starts = reinterpret_cast<std::uint32_t*>(packed);
  std::fill_n(starts, panel.width, 0);
  if (filter.bias) std::memcpy(starts, filter.bias + 4 * panel.firstChannel, 4 * panel.channels);

  for (int lane = 0; lane < panel.channels; ++lane) {
    const std::int64_t channel = panel.firstChannel + lane;
    std::uint32_t sum = 0;
    for (std::int64_t y = 0; y < shape_.window.height; ++y) {
      for (std::int64_t x = 0; x < shape_.window.width; ++x) {
        const std::int64_t from = channel * filter.channelStride + y * filter.rowStride + x * filter.columnStride;
        const std::int64_t to =
            shape_.joinsColumns ? y * runBytes + x * tapBytes : (y * shape_.window.width + x) * runBytes;
        std::byte* tap = scratch + lane * channelBytes + to;
        if (shape_.planes == 2) {
          simd_->splitWords(filter.data + 2 * from, shape_.depth, tap, tap + channelBytes / 2);
        } else {
          sum += simd_->centreWeights(arithmetic_, filter.data + from, shape_.depth, coding, tap);
        }
      }
    }
    starts[lane] -= sum * inputZeroPoint;
    if (weightSums) weightSums[channel] = static_cast<std::int32_t>(sum);
  }
  simd_->transpose(stepBytes_, {scratch, channelBytes, packed + 4 * panel.width, panel.width * stepBytes_, panel.width,
                                shape_.planes * runs_ * stepsPerRun_});
}

}  // namespace passlens::runtime::cpu
