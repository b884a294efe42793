#include "runtime/backends/cpu/Convolver.h"

#include <cstring>
#include <utility>

#include "core/formats/FileMapping.h"
#include "runtime/backends/cpu/Subnormals.h"

namespace passlens::runtime::cpu {
namespace {

using Kind = ProductNumerics::Kind;

// What may be expected to stay in the first and second levels of cache, beside whatever streams through them.
constexpr std::int64_t kNearBytes = 12 << 10;
constexpr std::int64_t kFarBytes = 192 << 10;
/// The pixels of one call of the microkernel, whose integer sums wait in memory to be rescaled.
constexpr std::int64_t kPiecePixels = 4 * kPixelMultiple;

std::int64_t reachDown(const Sweep2D& sweep) { return (sweep.window.height - 1) * sweep.dilation.vertical + 1; }

std::int64_t sweptHeight(const Sweep2D& sweep) {
  return (sweep.outputHeight - 1) * sweep.stride.vertical + reachDown(sweep);
}

std::int64_t sweptWidth(const Sweep2D& sweep) {
  return (sweep.outputWidth - 1) * sweep.stride.horizontal + (sweep.window.width - 1) * sweep.dilation.horizontal + 1;
}

bool padsSides(const ConvolutionShape& shape) {
  return shape.sweep.padding.left != 0 || sweptWidth(shape.sweep) > shape.width;
}

bool pads(const ConvolutionShape& shape) {
  return padsSides(shape) || shape.sweep.padding.top != 0 || sweptHeight(shape.sweep) > shape.height;
}

/// Fills in the strides of a dense output, and makes one long column of pixels that have nothing to do with each other.
ConvolutionShape normalised(ConvolutionShape shape, const ProductNumerics& numerics) {
  Sweep2D& sweep = shape.sweep;
  if (shape.outputPixelStride != 0) return shape;
  if (sweep.window == Window2D{} && sweep.stride == Stride2D{} && !pads(shape)) {
    sweep.outputHeight = shape.height *= std::exchange(shape.width, 1);
    sweep.outputWidth = 1;
    if (numerics.kind != Kind::Hybrid) sweep.outputHeight = shape.height *= std::exchange(shape.images, 1);
  }
  shape.outputPixelStride = 1;
  shape.outputRowStride = sweep.outputWidth;
  shape.outputImageStride = sweep.outputHeight * sweep.outputWidth;
  return shape;
}

std::int64_t outputPixels(const ConvolutionShape& shape) {
  return shape.images * shape.sweep.outputHeight * shape.sweep.outputWidth;
}

Arithmetic chooseArithmetic(const Microkernels& simd, const ConvolutionShape& shape, const ProductNumerics& numerics) {
  if (numerics.kind == Kind::Float) return Arithmetic::Float;
  if (numerics.hasWordWeights || numerics.weights.zeroPoint != 128) return Arithmetic::Words;
  if (simd.hasByteProducts && numerics.kind != Kind::Wide) return Arithmetic::Bytes;
  // With few pixels, fetching the weights takes longer than widening them.
  return outputPixels(shape) <= 64 ? Arithmetic::NarrowWords : Arithmetic::Words;
}

FilterShape filterShape(const ConvolutionShape& shape, const ProductNumerics& numerics) {
  return {shape.outputChannels,
          shape.groups,
          shape.sweep.window,
          shape.inputChannels / shape.groups,
          outputPixels(shape) == 1,
          shape.groups == 1 && shape.sweep.dilation.horizontal == 1,
          numerics.hasWordWeights ? 2 : 1};
}

}  // namespace

ConvolutionShape ConvolutionShape::matrixProduct(std::int64_t rows, std::int64_t depth, std::int64_t columns) {
  return {.height = rows,
          .inputChannels = depth,
          .outputChannels = columns,
          .sweep = {.outputHeight = rows, .outputWidth = 1}};
}

bool Convolver::suits(const ConvolutionShape& shape) {
  const auto isModest = [](std::int64_t swept, std::int64_t extent) { return swept <= 4 * extent + 128; };
  return isModest(sweptHeight(shape.sweep), shape.height) && isModest(sweptWidth(shape.sweep), shape.width);
}

Convolver::Convolver(Machine machine, const ConvolutionShape& shape, ProductNumerics numerics, int mostThreads)
    : machine_(machine),
      numerics_(std::move(numerics)),
      shape_(normalised(shape, numerics_)),
      layout_(machine.simd, chooseArithmetic(machine.simd, shape_, numerics_), filterShape(shape_, numerics_)),
      // Two vectors a cycle, and the first use of a weight costs as much as a few more.
      cycles_(static_cast<double>(outputPixels(shape_) + 4) * static_cast<double>(layout_.bytes()) /
              (8 * machine.simd.lanes)),
      threads_(std::min(mostThreads, machine.pool.threadsFor(cycles_))),
      stages_(numerics_.inputBytes() == 1 || pads(shape_)),
      stagedWidth_(padsSides(shape_) ? sweptWidth(shape_.sweep) : shape_.width) {
  planBands();
  if (!machine.isTrial) tabulateOffsets();
  if (numerics_.kind == Kind::Wide) planSegments();
  if (numerics_.kind == Kind::Hybrid) weightSums_ = Buffer(4 * shape_.outputChannels);
  const std::int64_t stagedBytes = stagedRows(bandRows_) * stagedWidth_ * shape_.inputChannels * layout_.inputBytes();
  threadBytes_ = stages_ ? scratchPart(stagedBytes) : 0;
  if (numerics_.kind != Kind::Float) {
    // Before the staged rows lie the integer sums, or else the rows' scales and any bytes that are yet to be widened.
    stagedAt_ = numerics_.quantizesRows()
                    ? scratchPart(bandRows_ * (sizeof(RowScale) + (layout_.inputBytes() - 1) * shape_.inputChannels))
                    : scratchPart(kPiecePixels * layout_.widestPanel() * (segments_.size() > 1 ? 4 + 8 : 4));
    threadBytes_ = std::max(threadBytes_ + stagedAt_, scratchPart(layout_.panelBytes(layout_.widestPanel())));
  }
  machine.pool.reserveScratch(threads_, threadBytes_);
}

std::int64_t Convolver::stagedRows(std::int64_t outputRows) const {
  return (outputRows - 1) * shape_.sweep.stride.vertical + reachDown(shape_.sweep);
}

bool Convolver::isHeavy() const { return layout_.bytes() > kFarBytes; }

void Convolver::planBands() {
  const Sweep2D& sweep = shape_.sweep;
  const std::int64_t pixelBytes = shape_.inputChannels * layout_.inputBytes() *
                                  std::min(sweep.stride.vertical, sweep.window.height) *
                                  std::min(sweep.stride.horizontal, sweep.window.width);
  // Light weights pass again and again over a few pixels. Heavy ones come from afar, so each should meet many.
  const bool isFar = isHeavy() || streamsWeights();
  const std::int64_t fitting = (isFar ? kFarBytes : kNearBytes) / pixelBytes / kPixelMultiple * kPixelMultiple;
  const std::int64_t wanted = std::max(fitting, kPiecePixels);

  std::int64_t rows = divideUp(wanted, sweep.outputWidth);
  // Rows that two bands share are staged twice.
  if (stages_) rows = std::max(rows, 2 * (reachDown(sweep) - 1) / sweep.stride.vertical);
  std::int64_t bands = divideUp(sweep.outputHeight, rows);

  // Threads divide whichever is larger, the pixels or the weights, and all read the other.
  const std::int64_t pixels = outputPixels(shape_);
  if (threads_ > 1 && shape_.images * bands < 4 * threads_) {
    const bool hasManyToQuantize = numerics_.quantizesRows() && pixels >= kLeastStreamedRows * threads_;
    if (pixels < 8 * threads_ ||
        (!hasManyToQuantize && layout_.dividesAmong(threads_) && layout_.bytes() > 2 * pixels * pixelBytes)) {
      slices_ = std::min<std::int64_t>(threads_, std::ssize(layout_.panels()));
    } else {
      bands = divideUp(bands, threads_) * threads_;
    }
  }
  bandRows_ = divideUp(sweep.outputHeight, bands);
  if (sweep.outputWidth == 1) bandRows_ = partLength(sweep.outputHeight, bands, threads_ / slices_);
  sweepPixels_ =
      isFar ? bandRows_ * sweep.outputWidth : std::clamp<std::int64_t>(fitting, kPixelMultiple, kPiecePixels);
}

void Convolver::tabulateOffsets() {
  const Sweep2D& sweep = shape_.sweep;
  const std::int64_t pixelBytes = shape_.inputChannels * layout_.inputBytes();
  const auto tabulate = [&](std::int64_t rows, std::int64_t columns, Stride2D step) {
    std::vector<std::int64_t> offsets;
    offsets.reserve(rows * columns);
    for (std::int64_t y = 0; y < rows; ++y) {
      for (std::int64_t x = 0; x < columns; ++x) {
        offsets.push_back((y * step.vertical * stagedWidth_ + x * step.horizontal) * pixelBytes);
      }
    }
    return offsets;
  };
  pixelOffsets_ = tabulate(bandRows_, sweep.outputWidth, sweep.stride);
  runOffsets_ = tabulate(sweep.window.height, layout_.runs() / sweep.window.height, sweep.dilation);
}

void Convolver::planSegments() {
  constexpr std::int64_t kMostSteps = kMostWordProducts / 2;
  const std::int64_t steps = divideUp(layout_.stepsPerRun(), divideUp(layout_.stepsPerRun(), kMostSteps));
  const std::int64_t runs = kMostSteps / steps;
  for (int plane = 0; plane < layout_.planes(); ++plane) {
    for (std::int64_t run = 0; run < layout_.runs(); run += runs) {
      for (std::int64_t step = 0; step < layout_.stepsPerRun(); step += steps) {
        segments_.push_back(
            {run, std::min(runs, layout_.runs() - run), step, std::min(steps, layout_.stepsPerRun() - step), plane});
      }
    }
  }
}

std::int64_t Convolver::panelsPerPart() const {
  constexpr std::int64_t kPartBytes = 8 << 20;
  return divideUp(kPartBytes, threads_ * layout_.panelBytes(layout_.widestPanel())) * threads_;
}

std::int64_t Convolver::partBytes() const {
  const auto mostPerPanel = alignUp(layout_.panelBytes(layout_.widestPanel()), Buffer::kAlignment);
  return std::min(panelsPerPart() * static_cast<std::int64_t>(mostPerPanel), layout_.bytes());
}

std::vector<std::span<const Panel>> Convolver::parts() const {
  std::vector<std::span<const Panel>> all;
  for (std::span left = layout_.panels(); !left.empty(); left = left.subspan(all.back().size()))
    all.push_back(left.first(std::min(panelsPerPart(), std::ssize(left))));
  return all;
}

void Convolver::packPanels(std::span<const Panel> panels, const FilterView& filter, std::byte* packed,
                           std::byte* scratch) const {
  machine_.pool.forEach(std::ssize(panels), threads_, [&](std::int64_t index, int thread) {
    const Panel& panel = panels[index];
    std::byte* place = packed + (panel.offset - panels.front().offset);
    if (numerics_.kind == Kind::Float) return layout_.packFloats(panel, filter, place);
    layout_.packIntegers(panel, filter, numerics_.weights, numerics_.input.zeroPoint, place,
                         machine_.pool.scratchOf(thread, scratch), weightSums_.as<std::int32_t>().data());
  });
}

void Convolver::pack(const FilterView& filter, std::byte* packed, std::byte* scratch) const {
  // A part's weights lie together in the filter only if the channels are its outermost axis.
  if (layout_.bytes() < kHugeWeightBytes || filter.depthStride != 1)
    return packPanels(layout_.panels(), filter, packed, scratch);
  const std::int64_t channelBytes = filter.channelStride * numerics_.weightBytes();
  for (const std::span<const Panel> part : parts()) {
    packPanels(part, filter, packed + part.front().offset, scratch);
    // The last channel is left out, since a phase of a transposed convolution starts in the middle of a channel.
    releaseMappedPages({filter.data + part.front().firstChannel * channelBytes,
                        filter.data + (part.back().firstChannel + part.back().channels - 1) * channelBytes});
  }
}

std::shared_ptr<std::byte> Convolver::packShared(const FilterView& filter, const Bytes& weights, const Bytes& bias) {
  std::weak_ptr<const SharedWeights>& known = machine_.weights.shared(
      {reinterpret_cast<std::intptr_t>(filter.data), reinterpret_cast<std::intptr_t>(filter.bias), filter.channelStride,
       filter.depthStride, shape_.inputChannels, shape_.outputChannels, static_cast<int>(layout_.arithmetic()),
       layout_.widestPanel(), layout_.bytes(), static_cast<int>(numerics_.kind), numerics_.input.zeroPoint,
       numerics_.weights.zeroPoint, numerics_.weights.flip});
  std::shared_ptr<const SharedWeights> shared = known.lock();
  if (!shared) {
    shared = std::make_shared<SharedWeights>(
        SharedWeights{machine_.takeWeights(packedBytes()), weightSums_, {weights, bias}});
    pack(filter, shared->packed.get(), Buffer(scratchBytes()).data());
    known = shared;
    // Together, the layers of a language model are huge.
    constexpr std::size_t kLeastReleased = 64 << 10;
    if (weights.size() >= kLeastReleased) releaseMappedPages(weights.as<std::byte>());
  }
  weightSums_ = shared->sums;
  return {shared, shared->packed.get()};
}

void Convolver::packAndRunInParts(const FilterView& filter, std::byte* room, const ProductMemory& memory) const {
  for (const std::span<const Panel> part : parts()) {
    if (memory.stop.requested()) return;
    packPanels(part, filter, room, memory.scratch);
    runPanels(part, memory);
  }
}

const std::byte* Convolver::stage(const Band& band, const std::byte* input, std::int32_t zeroPoint,
                                  std::byte* staged) const {
  const Sweep2D& sweep = shape_.sweep;
  const int storedSize = numerics_.inputBytes();
  const std::int64_t depth = shape_.inputChannels;
  const std::int64_t rowBytes = shape_.width * depth * storedSize;
  const std::int64_t top = band.firstRow * sweep.stride.vertical - sweep.padding.top;
  const std::byte* image = input + band.image * shape_.height * rowBytes;
  if (!stages_) return image + top * rowBytes;

  const int size = layout_.inputBytes();
  std::byte* next = staged;
  const auto pad = [&](std::int64_t pixels) {
    if (size == 2) {
      std::fill_n(reinterpret_cast<std::uint16_t*>(next), pixels * depth, zeroPoint);
    } else if (pixels > 0) {
      std::memset(next, zeroPoint, pixels * depth * size);
    }
    next += pixels * depth * size;
  };
  const auto copy = [&](std::int64_t row, std::int64_t column, std::int64_t pixels) {
    const std::byte* from = image + row * rowBytes + column * depth * storedSize;
    if (storedSize > 1) {
      std::memcpy(next, from, pixels * depth * storedSize);
    } else {
      machine_.simd.stageBytes(layout_.arithmetic(), from, pixels * depth, numerics_.input.flip, next);
    }
    next += pixels * depth * size;
  };

  const std::int64_t rows = stagedRows(band.rows);
  const std::int64_t firstRow = std::clamp<std::int64_t>(-top, 0, rows);
  const std::int64_t endRow = std::clamp(shape_.height - top, firstRow, rows);
  const std::int64_t firstColumn = std::clamp<std::int64_t>(sweep.padding.left, 0, stagedWidth_);
  const std::int64_t endColumn = std::clamp(shape_.width + sweep.padding.left, firstColumn, stagedWidth_);
  pad(firstRow * stagedWidth_);
  if (padsSides(shape_)) {
    for (std::int64_t row = firstRow; row < endRow; ++row) {
      pad(firstColumn);
      copy(top + row, firstColumn - sweep.padding.left, endColumn - firstColumn);
      pad(stagedWidth_ - endColumn);
    }
  } else {
    copy(top + firstRow, 0, (endRow - firstRow) * stagedWidth_);
  }
  pad((rows - endRow) * stagedWidth_);
  return staged;
}

const std::byte* Convolver::stageFloats(const Band& band, const std::byte* input, std::byte* scratch) const {
  const std::int64_t depth = shape_.inputChannels;
  std::byte* staged = scratch + stagedAt_;
  std::byte* bytes = layout_.inputBytes() == 1 ? staged : scratch + band.rows * sizeof(RowScale);
  quantizeRows(machine_.simd, reinterpret_cast<const float*>(input) + band.firstRow * depth, depth,
               numerics_.asymmetric, 0, bytes, std::span(reinterpret_cast<RowScale*>(scratch), band.rows));
  if (bytes != staged) machine_.simd.stageBytes(layout_.arithmetic(), bytes, band.rows * depth, 0, staged);
  return staged;
}

void Convolver::multiplyWide(const PanelProduct& whole, const Panel& panel, const SumBlock& sums) const {
  PanelProduct part = whole;
  for (const Segment& segment : segments_) {
    part.input = whole.input + 4 * segment.firstStep;
    part.runOffsets = whole.runOffsets + segment.firstRun;
    part.runs = segment.runs;
    part.steps = segment.steps;
    const std::int64_t endStep = part.skippedSteps + part.runs * part.steps;
    const bool isLast = &segment == &segments_.back();
    if (isHeavy()) part.upcoming = isLast ? whole.upcoming : whole.panel + layout_.stepOffset(panel.width, endStep);
    machine_.simd.multiply(layout_.arithmetic(), part);
    machine_.simd.rescaleWide(
        sums, *numerics_.wideRescaling,
        {part.skippedSteps == 0, isLast, 8 * segment.plane, whole.output + whole.pixels * whole.outputStride});
    part.skippedSteps = endStep;
  }
}

void Convolver::runBand(const Band& band, const ProductMemory& memory, std::byte* scratch) const {
  const FlushSubnormals flushing;
  const Kind kind = numerics_.kind;
  const auto weightsOf = [&](const Panel& panel) { return memory.packed + (panel.offset - band.packedFrom); };
  const bool quantizes = numerics_.quantizesRows();
  const RowScale* scales = memory.scales ? memory.scales + band.image : nullptr;
  const std::byte* rows = quantizes ? stageFloats(band, memory.input, scratch)
                                    : stage(band, memory.input, scales ? scales->zeroPoint : numerics_.input.zeroPoint,
                                            scratch + stagedAt_);

  const std::int64_t width = shape_.sweep.outputWidth;
  const int resultBytes = numerics_.resultBytes();
  const std::int64_t pixelBytes = shape_.outputChannels * resultBytes;
  const std::int64_t stride = shape_.outputPixelStride * pixelBytes;
  const std::int64_t groupBytes = shape_.inputChannels / shape_.groups * layout_.inputBytes();
  std::byte* output =
      memory.output + (band.image * shape_.outputImageStride + band.firstRow * shape_.outputRowStride) * pixelBytes;

  const auto multiply = [&](const Panel& panel, std::int64_t first, std::int64_t pixels, std::byte* results) {
    results += panel.firstChannel * resultBytes;
    const bool fetches = (isHeavy() || streamsWeights()) && first == 0 && &panel != &band.panels.back();
    const bool isFinal = kind == Kind::Float || kind == Kind::Sums || kind == Kind::Hybrid;
    HybridScaling hybrid{};
    if (kind == Kind::Hybrid) {
      hybrid = {quantizes ? reinterpret_cast<const RowScale*>(scratch) + first : scales, quantizes ? 1 : 0,
                &weightSums_.as<std::int32_t>()[panel.firstChannel],
                &numerics_.weightScales.as<float>()[panel.firstChannel],
                &numerics_.bias.as<float>()[panel.firstChannel]};
    }
    const PanelProduct product{rows + panel.group * groupBytes,
                               &pixelOffsets_[first],
                               pixels,
                               runOffsets_.data(),
                               layout_.runs(),
                               layout_.stepsPerRun(),
                               weightsOf(panel),
                               panel.channels,
                               isFinal ? results : scratch,
                               isFinal ? stride : 4 * panel.width,
                               numerics_.bounds,
                               fetches ? weightsOf(*(&panel + 1)) : nullptr,
                               memory.addend ? memory.addend + (results - memory.output) : nullptr,
                               0,
                               kind == Kind::Hybrid ? &hybrid : nullptr};
    const SumBlock sums{
        reinterpret_cast<std::int32_t*>(scratch), pixels, panel.firstChannel, panel.channels, results, stride};
    if (kind == Kind::Wide) return multiplyWide(product, panel, sums);
    machine_.simd.multiply(layout_.arithmetic(), product);
    if (kind == Kind::Quantized) machine_.simd.rescale(sums, *numerics_.rescaling);
  };

  // A line is as many pixels as lie evenly spaced in the output.
  const bool isEven = shape_.outputRowStride == width * shape_.outputPixelStride;
  const std::int64_t linePixels = isEven ? band.rows * width : width;
  for (std::int64_t line = 0; line < (isEven ? 1 : band.rows); ++line, output += shape_.outputRowStride * pixelBytes) {
    for (std::int64_t begin = 0; begin < linePixels; begin += sweepPixels_) {
      const std::int64_t end = std::min(begin + sweepPixels_, linePixels);
      for (const Panel& panel : band.panels) {
        for (std::int64_t first = begin; first < end; first += kPiecePixels) {
          if (memory.stop.requested()) return;
          multiply(panel, line * width + first, std::min(kPiecePixels, end - first), output + first * stride);
        }
      }
    }
  }
}

void Convolver::runPanels(std::span<const Panel> panels, const ProductMemory& memory) const {
  const std::int64_t height = shape_.sweep.outputHeight;
  const std::int64_t bands = divideUp(height, bandRows_);
  const std::int64_t allBands = shape_.images * bands;
  machine_.pool.forEach(slices_ * allBands, threads_, [&](std::int64_t task, int thread) {
    const std::int64_t firstRow = task % bands * bandRows_;
    const Band band{task % allBands / bands, firstRow, std::min(bandRows_, height - firstRow),
                    sliceOf(panels, task / allBands, slices_), panels.front().offset};
    runBand(band, memory, machine_.pool.scratchOf(thread, memory.scratch));
  });
}

void Convolver::runRows(const ProductMemory& memory, RowRange rows) const {
  const std::int64_t height = shape_.sweep.outputHeight;
  while (rows.first < rows.end) {
    const std::int64_t firstRow = rows.first % height;
    const Band band{rows.first / height, firstRow, std::min({bandRows_, height - firstRow, rows.end - rows.first}),
                    layout_.panels()};
    runBand(band, memory, memory.scratch);
    rows.first += band.rows;
  }
}

}  // namespace passlens::runtime::cpu
