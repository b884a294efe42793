// Weights in the order in which the product microkernel reads them.
#pragma once

#include "core/ops/Window.h"
#include "runtime/backends/cpu/Routine.h"

namespace passlens::runtime::cpu {

/// A filter of [channels, rows, columns, depth] wherever it lies. Strides are in elements, and either the channels'
/// or the depth's is 1; only floats may have the former.
struct FilterView {
  const std::byte* data = nullptr;
  std::int64_t channelStride = 0, rowStride = 0, columnStride = 0, depthStride = 1;
  const std::byte* bias = nullptr;  ///< Floats or int32, if there is one.
};

struct FilterShape {
  std::int64_t channels = 0, groups = 1;
  Window2D window;
  std::int64_t depth = 0;
  bool hasOnePixel = false;
  bool joinsColumns = false;  ///< The inputs under one row of the window are consecutive, and make one run.
  int planes = 1;             ///< Two for int16 weights: all their low bytes, and then all their high bytes.
};

/// A few vectors of output channels, all of one group.
struct Panel {
  std::int64_t firstChannel;
  int channels;
  int width;  ///< The channels in whole vectors.
  std::int64_t group;
  std::int64_t offset;  ///< Of its bytes.
};

/// One of `count` even parts of some panels.
inline std::span<const Panel> sliceOf(std::span<const Panel> panels, std::int64_t index, std::int64_t count) {
  return {panels.data() + panels.size() * index / count, panels.data() + panels.size() * (index + 1) / count};
}

class PanelLayout {
public:
  PanelLayout(const Microkernels& simd, Arithmetic arithmetic, const FilterShape& shape);

  const std::vector<Panel>& panels() const { return panels_; }
  /// One of `count` even parts of the panels.
  std::span<const Panel> slice(std::int64_t index, std::int64_t count) const { return sliceOf(panels_, index, count); }
  /// Whether so many slices would be of about the same size.
  bool dividesAmong(std::int64_t count) const {
    return divideUp(std::ssize(panels_), count) * count * 6 <= std::ssize(panels_) * 7;
  }
  Arithmetic arithmetic() const { return arithmetic_; }
  std::int64_t runs() const { return runs_; }
  std::int64_t stepsPerRun() const { return stepsPerRun_; }
  int planes() const { return shape_.planes; }
  /// Of one input, as the microkernel reads it.
  int inputBytes() const { return 4 / valuesPerStep_; }
  int widestPanel() const { return panels_.front().width; }
  std::int64_t panelBytes(int width) const { return stepOffset(width, shape_.planes * runs_ * stepsPerRun_); }
  /// Where the weights of a step start within a panel.
  std::int64_t stepOffset(int width, std::int64_t step) const { return width * (4 + step * stepBytes_); }
  std::int64_t bytes() const { return bytes_; }

  void packFloats(const Panel& panel, const FilterView& filter, std::byte* packed) const;

  /// Folds the zero point of the unsigned inputs into the bias. Needs panelBytes() of scratch memory, and writes the
  /// sum of each of the panel's channels if asked to.
  void packIntegers(const Panel& panel, const FilterView& filter, ByteCoding coding, std::int32_t inputZeroPoint,
                    std::byte* packed, std::byte* scratch, std::int32_t* weightSums) const;

private:
  const Microkernels* simd_;
  Arithmetic arithmetic_;
  FilterShape shape_;
  int valuesPerStep_, stepBytes_;
  std::int64_t runs_, stepsPerRun_;
  std::vector<Panel> panels_;
  std::int64_t bytes_ = 0;
};

/// How many pixels to put in each of about `parts`: whole tiles, unless that would leave one of the threads idle.
constexpr std::int64_t partLength(std::int64_t pixels, std::int64_t parts, std::int64_t threads) {
  const std::int64_t multiple = threads > 1 && parts < 4 * threads ? 2 : kPixelMultiple / 2;
  return std::min(divideUp(pixels, parts * multiple) * multiple, pixels);
}

}  // namespace passlens::runtime::cpu
