// Convolution as a matrix product, of which FullyConnected, BatchMatMul and TransposeConv are special cases.
//
// The microkernel finds a pixel's inputs through two small tables of offsets, one of pixels and one of the runs within
// a window, so no patches are copied. Work goes in bands of output rows. A band's input rows are first staged in the
// thread's own memory if they need padding or are bytes, which are made unsigned and, for Words, widened. A hybrid
// matrix product quantises its rows as it stages them.
//
// Sums of int16 inputs outgrow 32 bits, so they are taken in segments that cannot, and those are added in 64 bits.
#pragma once

#include "runtime/backends/cpu/Panels.h"
#include "runtime/backends/cpu/Quantized.h"

namespace passlens::runtime::cpu {

struct ConvolutionShape {
  std::int64_t images = 1, height = 1, width = 1, inputChannels = 1;
  std::int64_t outputChannels = 1, groups = 1;
  Sweep2D sweep;  ///< Its top and left padding may be negative.
  /// In pixels. All zero for a dense output.
  std::int64_t outputImageStride = 0, outputRowStride = 0, outputPixelStride = 0;

  /// Rows times a matrix.
  static ConvolutionShape matrixProduct(std::int64_t rows, std::int64_t depth, std::int64_t columns);
};

/// Where the tensors of one run lie.
struct ProductMemory {
  const std::byte* input;
  const std::byte* packed;
  std::byte* output;
  std::byte* scratch;
  Stop stop;
  const RowScale* scales = nullptr;   ///< Of a hybrid product whose input is int8, with a scale for each image.
  const std::byte* addend = nullptr;  ///< Floats that lie as the output does, to add before the activation.
};

class Convolver {
public:
  /// Whether the padding is modest enough to be staged.
  static bool suits(const ConvolutionShape& shape);

  /// Plans for up to `mostThreads`.
  Convolver(Machine machine, const ConvolutionShape& shape, ProductNumerics numerics, int mostThreads);

  double cycles() const { return cycles_; }
  std::int64_t packedBytes() const { return layout_.bytes(); }
  /// Enough for the calling thread to pack or to run.
  std::int64_t scratchBytes() const { return threadBytes_; }

  /// Of huge weights in a mapped file, it releases each part once that is packed, so that they are in memory only once.
  void pack(const FilterView& filter, std::byte* packed, std::byte* scratch) const;
  /// For a matrix product whose filter lies in these constants. The result is shared with every other such product,
  /// as in another signature of the model, that packs them alike.
  std::shared_ptr<std::byte> packShared(const FilterView& filter, const Bytes& weights, const Bytes& bias);
  void run(const ProductMemory& memory) const { runPanels(layout_.panels(), memory); }

  /// Gives the same bits as pack() and run(), but packs one part of the weights at a time, into `room`, and multiplies
  /// by it at once. `room` has partBytes(), and is also `memory.packed`.
  void packAndRunInParts(const FilterView& filter, std::byte* room, const ProductMemory& memory) const;
  std::int64_t partBytes() const;

  /// The rows of all images' outputs, or their pixels if those have nothing to do with each other.
  std::int64_t rows() const { return shape_.images * shape_.sweep.outputHeight; }
  /// So many rows make whole tiles, and repay a pass over the weights.
  std::int64_t rowMultiple() const {
    if (streamsWeights()) return kPixelMultiple / 4;
    return isHeavy() ? bandRows_ : divideUp(kPixelMultiple, shape_.sweep.outputWidth);
  }
  /// As in a RowWork.
  bool streamsWeights() const { return numerics_.quantizesRows() && layout_.bytes() > kLeastStreamedWeightBytes; }
  /// On the calling thread.
  void runRows(const ProductMemory& memory, RowRange rows) const;

private:
  /// Some rows of one image's output, for some of the panels.
  struct Band {
    std::int64_t image, firstRow, rows;
    std::span<const Panel> panels;
    std::int64_t packedFrom = 0;  ///< The offset of the panel that lies at the start of ProductMemory::packed.
  };

  /// Some of a window's products: the same steps of some consecutive runs, with one plane of the weights.
  struct Segment {
    std::int64_t firstRun, runs, firstStep, steps;
    int plane;
  };

  /// The panels in consecutive parts of a few megabytes.
  std::vector<std::span<const Panel>> parts() const;
  std::int64_t panelsPerPart() const;
  /// For both, the first of the panels lies at the start of the packed memory.
  void packPanels(std::span<const Panel> panels, const FilterView& filter, std::byte* packed, std::byte* scratch) const;
  void runPanels(std::span<const Panel> panels, const ProductMemory& memory) const;

  /// Whether the weights are too many to stay in the cache.
  bool isHeavy() const;
  void planBands();
  void tabulateOffsets();
  void planSegments();
  std::int64_t stagedRows(std::int64_t outputRows) const;
  const std::byte* stage(const Band& band, const std::byte* input, std::int32_t zeroPoint, std::byte* staged) const;
  /// Leaves the scales at the start of the scratch memory.
  const std::byte* stageFloats(const Band& band, const std::byte* input, std::byte* scratch) const;
  /// Multiplies segment by segment, and rescales. The totals lie after the product's sums.
  void multiplyWide(const PanelProduct& whole, const Panel& panel, const SumBlock& sums) const;
  void runBand(const Band& band, const ProductMemory& memory, std::byte* scratch) const;

  Machine machine_;
  ProductNumerics numerics_;
  ConvolutionShape shape_;
  PanelLayout layout_;
  double cycles_;
  int threads_;
  bool stages_;
  std::int64_t stagedWidth_;
  std::int64_t bandRows_ = 0, slices_ = 1;
  std::int64_t sweepPixels_ = 0;  ///< So many stay in the cache while all panels pass over them.
  std::int64_t stagedAt_ = 0, threadBytes_ = 0;
  std::vector<std::int64_t> pixelOffsets_, runOffsets_;
  std::vector<Segment> segments_;
  Buffer weightSums_;
};

}  // namespace passlens::runtime::cpu
