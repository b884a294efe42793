// The operators that a Convolver computes.
#include "core/ops/shapes/Axes.h"
#include "core/ops/shapes/Sweeps.h"
#include "runtime/backends/cpu/Convolver.h"
#include "runtime/backends/cpu/Strides.h"

namespace passlens::runtime::cpu {
namespace {

using Kind = ProductNumerics::Kind;

std::string describe(std::string_view what, const ProductNumerics& numerics) {
  return (numerics.kind == Kind::Hybrid ? "hybrid " : "") + std::string(what);
}

/// A convolver and its packed weights, which are packed at each run unless they are constant. For a single run, huge
/// weights are packed part by part as they are needed, so that there is never a second copy of them.
class PackedProduct {
public:
  /// The filter starts at `firstWeight` of its operand, and the results at `firstResult` of the output.
  PackedProduct(const OpCall& call, Machine machine, ProductSlots slots, const ConvolutionShape& shape,
                const ProductNumerics& numerics, FilterView filter, std::int64_t firstWeight = 0,
                std::int64_t firstResult = 0)
      : convolver_(machine, shape, numerics, machine.pool.size()),
        packsInParts_(machine.runsOnce && convolver_.packedBytes() >= kHugeWeightBytes),
        slots_(slots),
        filter_(filter),
        weightOffset_(firstWeight * bytesOf(call.input(slots.weights).type)),
        resultOffset_(firstResult * bytesOf(call.output().type)),
        addsBias_(numerics.kind != Kind::Hybrid && numerics.kind != Kind::Wide),
        takesAddend_(call.kind == OpKind::Conv2D || call.kind == OpKind::FullyConnected),
        packsOnce_(!packsInParts_ && areConstant(call, {slots.weights, slots.bias})) {
    const Bytes& weights = call.input(slots.weights).owner;
    if (packsOnce_ && !machine.isTrial && call.kind == OpKind::FullyConnected && !weights.empty()) {
      withConstants(call, [&](const Memory& memory) {
        packed_ = convolver_.packShared(filterIn(memory), weights, call.input(slots.bias).owner);
      });
      return;
    }
    packed_ = machine.takeWeights(packsInParts_ ? convolver_.partBytes() : convolver_.packedBytes());
    if (packsOnce_ && !machine.isTrial)
      withConstants(call, [&](const Memory& memory) { pack(memory, Buffer(scratchBytes()).data()); });
  }

  std::size_t scratchBytes() const { return convolver_.scratchBytes(); }

  void operator()(const Memory& memory, const std::byte* input, const RowScale* scales = nullptr) const {
    if (packsInParts_)
      return convolver_.packAndRunInParts(filterIn(memory), packed_.get(), productMemory(memory, input, scales));
    if (!packsOnce_) pack(memory, memory.scratch);
    convolver_.run(productMemory(memory, input, scales));
  }

  /// Nothing unless the weights are constant.
  static std::optional<RowWork> byRows(const std::shared_ptr<const PackedProduct>& product) {
    if (!product->packsOnce_) return std::nullopt;
    const Convolver& convolver = product->convolver_;
    const auto run = [product](const Memory& memory, RowRange rows) {
      product->convolver_.runRows(product->productMemory(memory, memory.input(), nullptr), rows);
    };
    return RowWork{convolver.rows(),        convolver.rowMultiple(),   convolver.cycles(), run,
                   product->scratchBytes(), convolver.streamsWeights()};
  }

private:
  ProductMemory productMemory(const Memory& memory, const std::byte* input, const RowScale* scales) const {
    const std::byte* addend = takesAddend_ ? memory.input(kAddendSlot) : nullptr;
    return {input, packed_.get(), memory.output + resultOffset_, memory.scratch, memory.stop, scales, addend};
  }

  FilterView filterIn(const Memory& memory) const {
    FilterView filter = filter_;
    filter.data = memory.input(slots_.weights) + weightOffset_;
    filter.bias = addsBias_ ? memory.input(slots_.bias) : nullptr;
    return filter;
  }

  void pack(const Memory& memory, std::byte* scratch) const {
    convolver_.pack(filterIn(memory), packed_.get(), scratch);
  }

  Convolver convolver_;
  bool packsInParts_;
  std::shared_ptr<std::byte> packed_;
  ProductSlots slots_;
  FilterView filter_;
  std::size_t weightOffset_, resultOffset_;
  bool addsBias_, takesAddend_, packsOnce_;
};

FilterView denseFilter(const TensorSpec& filter) {
  const std::vector<std::int64_t> strides = denseStrides(filter.shape);
  if (strides.size() == 2) return {.channelStride = strides[0]};
  return {.channelStride = strides[0], .rowStride = strides[1], .columnStride = strides[2]};
}

/// Quantises each image of the input to its own range, and then runs the product.
Routine hybridRoutine(std::string description, const OpCall& call, Machine machine, const PackedProduct& product,
                      bool asymmetric) {
  const std::int64_t images = call.input(0).dim(0);
  const std::int64_t length = call.input(0).count() / images;
  const std::int64_t storedAt = product.scratchBytes() + scratchPart(images * sizeof(RowScale));
  const auto run = [=](const Memory& memory) {
    auto* scales = reinterpret_cast<RowScale*>(memory.scratch + product.scratchBytes());
    std::byte* stored = memory.scratch + storedAt;
    machine.pool.forRanges(images, length, [&](std::int64_t first, std::int64_t end) {
      quantizeRows(machine.simd, memory.input<float>() + first * length, length, asymmetric, 128,
                   stored + first * length, {scales + first, scales + end});
    });
    product(memory, stored, scales);
  };
  return {std::move(description), run, static_cast<std::size_t>(storedAt + scratchPart(images * length))};
}

Routine plainRoutine(std::string description, PackedProduct packed) {
  const auto product = std::make_shared<const PackedProduct>(std::move(packed));
  return {std::move(description), [product](const Memory& memory) { (*product)(memory, memory.input()); },
          product->scratchBytes(), PackedProduct::byRows(product)};
}

ConvolutionShape imageShape(const TensorRef& input, const TensorRef& filter, const Sweep2D& sweep) {
  return {input.dim(0), input.dim(1), input.dim(2), input.dim(3), filter.dim(0), input.dim(3) / filter.dim(3), sweep};
}

/// Along one axis, the outputs of a transposed convolution that are `stride` apart see the same taps, and so are an
/// ordinary convolution with those taps in reverse.
struct Phase {
  std::int64_t outputs, taps, lastTap, padding;
};

Phase phaseOf(std::int64_t first, std::int64_t outputs, std::int64_t window, std::int64_t stride,
              std::int64_t padding) {
  const std::int64_t firstTap = (first + padding) % stride;
  const std::int64_t taps = divideUp(window - firstTap, stride);
  return {divideUp(outputs - first, stride), taps, firstTap + (taps - 1) * stride,
          taps - 1 - (first + padding) / stride};
}

std::optional<Routine> tuneDirectConvolution(const OpCall& call, Machine machine) {
  const TensorRef& filter = call.input(1);
  const ConvolutionShape shape = imageShape(call.input(0), filter, sweepOf(call));
  const std::optional<ProductNumerics> numerics = productNumerics(call, {0, 1, 2}, shape.outputChannels);
  if (!numerics || !Convolver::suits(shape)) return std::nullopt;
  PackedProduct product(call, machine, {0, 1, 2}, shape, *numerics, denseFilter(filter));
  const std::string description = describe("direct convolution", *numerics);
  if (numerics->kind != Kind::Hybrid) return plainRoutine(description, std::move(product));
  return hybridRoutine(description, call, machine, product, convolvesAsymmetrically(call.input(0), filter));
}

}  // namespace

std::optional<Routine> tuneConvolution(const OpCall& call, Machine machine) {
  std::optional<Routine> routine = tuneWinograd(call, machine);
  return routine ? std::move(routine) : tuneDirectConvolution(call, machine);
}

std::optional<Routine> tuneFullyConnected(const OpCall& call, Machine machine) {
  const TensorRef& weights = call.input(1);
  if (call.attributes.text("weights_format") != "DEFAULT") return std::nullopt;
  const std::string_view unclamped = call.attributes.text("fused_activation_function");
  if (unclamped == "TANH" || unclamped == "SIGN_BIT") return std::nullopt;
  if (weights.blocks) return call.input(kAddendSlot) ? std::nullopt : tuneBlockwise(call, machine);
  std::optional<ProductNumerics> numerics = productNumerics(call, {0, 1, 2}, weights.dim(0));
  if (!numerics) return std::nullopt;
  numerics->scalesEachRow = true;
  numerics->asymmetric = call.attributes.flag("asymmetric_quantize_inputs");
  const std::int64_t rows = call.input(0).count() / weights.dim(1);
  PackedProduct product(call, machine, {0, 1, 2}, ConvolutionShape::matrixProduct(rows, weights.dim(1), weights.dim(0)),
                        *numerics, denseFilter(weights));
  return plainRoutine(describe("packed product", *numerics), std::move(product));
}

std::optional<Routine> tuneTransposedConvolution(const OpCall& call, Machine machine) {
  const ProductSlots slots = call.kind == OpKind::TransposeConv ? ProductSlots{2, 1, 3} : ProductSlots{0, 1, 2};
  const TensorRef& weights = call.input(slots.weights);
  const std::optional<ProductNumerics> numerics = productNumerics(call, slots, weights.dim(0));
  if (!numerics || (slots.input == 2 && !call.input(0).constant)) return std::nullopt;
  if (numerics->kind == Kind::Hybrid) return tuneAsFloats(call, machine, slots.input, tuneTransposedConvolution);
  const Sweep2D sweep = shapes::transposedSweepOf(call);
  const auto [down, across] = sweep.stride;
  if (sweep.window.height < down || sweep.window.width < across) return std::nullopt;

  const FilterView whole = denseFilter(weights);
  const FilterView reversed{nullptr, whole.channelStride, -down * whole.rowStride, -across * whole.columnStride};
  std::vector<PackedProduct> phases;
  std::size_t scratchBytes = 0;
  for (std::int64_t y = 0; y < std::min(down, sweep.outputHeight); ++y) {
    for (std::int64_t x = 0; x < std::min(across, sweep.outputWidth); ++x) {
      const Phase rows = phaseOf(y, sweep.outputHeight, sweep.window.height, down, sweep.padding.top);
      const Phase columns = phaseOf(x, sweep.outputWidth, sweep.window.width, across, sweep.padding.left);
      ConvolutionShape shape = imageShape(call.input(slots.input), weights,
                                          {.window = {rows.taps, columns.taps},
                                           .padding = {.top = rows.padding, .left = columns.padding},
                                           .outputHeight = rows.outputs,
                                           .outputWidth = columns.outputs});
      shape.outputImageStride = sweep.outputHeight * sweep.outputWidth;
      shape.outputRowStride = down * sweep.outputWidth;
      shape.outputPixelStride = across;
      if (!Convolver::suits(shape)) return std::nullopt;
      phases.emplace_back(call, machine, slots, shape, *numerics, reversed,
                          rows.lastTap * whole.rowStride + columns.lastTap * whole.columnStride,
                          (y * sweep.outputWidth + x) * shape.outputChannels);
      scratchBytes = std::max(scratchBytes, phases.back().scratchBytes());
    }
  }
  return Routine{"a convolution for each phase of the stride",
                 [=, phases = std::move(phases)](const Memory& memory) {
                   for (const PackedProduct& phase : phases) phase(memory, memory.input(slots.input));
                 },
                 scratchBytes};
}

std::optional<Routine> tuneBatchMatMul(const OpCall& call, Machine machine) {
  const TensorRef& lhs = call.input(0);
  const TensorRef& rhs = call.input(1);
  const std::int64_t rows = call.output().dim(-2);
  const std::int64_t columns = call.output().dim(-1);
  std::optional<ProductNumerics> numerics = productNumerics(call, {0, 1, 2}, columns);
  if (!numerics) return std::nullopt;
  numerics->scalesEachRow = true;
  numerics->asymmetric = call.attributes.flag("asymmetric_quantize_inputs");
  const bool isHybrid = numerics->kind == Kind::Hybrid;

  const bool transposesLhs = call.attributes.flag("adj_x");
  const bool adjointRhs = call.attributes.flag("adj_y");
  if (isHybrid && !hasScalesAlong(rhs, adjointRhs ? -2 : -1)) return std::nullopt;
  const bool transposesRhs = !adjointRhs && numerics->kind != Kind::Float;
  const std::int64_t depth = lhs.dim(transposesLhs ? -2 : -1);
  const FilterView filter = adjointRhs || transposesRhs ? FilterView{.channelStride = depth}
                                                        : FilterView{.channelStride = 1, .depthStride = columns};
  if (rhs.count() == depth * columns && !transposesLhs && !transposesRhs) {
    const auto shape = ConvolutionShape::matrixProduct(lhs.count() / depth, depth, columns);
    PackedProduct product(call, machine, {0, 1, 2}, shape, *numerics, filter);
    return plainRoutine(describe("packed product", *numerics), std::move(product));
  }

  // The threads divide either the batches or each one of them. A hybrid convolver holds the sums of one batch's
  // weights.
  const Shape batchShape = shapes::axesOf(call.output().shape, 0, call.output().rank() - 2);
  const std::int64_t batches = elementCount(batchShape);
  const bool sharesBatches = batches >= machine.pool.size() && !isHybrid;
  const auto convolver =
      std::make_shared<const Convolver>(machine, ConvolutionShape::matrixProduct(rows, depth, columns), *numerics,
                                        sharesBatches ? 1 : machine.pool.size());
  const int threads = sharesBatches ? machine.pool.threadsFor(convolver->cycles() * batches) : 1;
  const auto batchStrides = [&](const TensorRef& operand) {
    return shapes::broadcastStrides(shapes::axesOf(operand.shape, 0, operand.rank() - 2), batchShape);
  };
  const std::vector<Axis> batchAxes = mergedAxes(batchShape, batchStrides(lhs), batchStrides(rhs), 1);

  const auto size = static_cast<std::int64_t>(bytesOf(lhs.type));
  const std::int64_t rhsSize = numerics->weightBytes();
  const std::int64_t packedAt = convolver->scratchBytes();
  const std::int64_t lhsAt = packedAt + scratchPart(convolver->packedBytes());
  const std::int64_t rhsAt = lhsAt + (transposesLhs ? scratchPart(rows * depth * size) : 0);
  const std::int64_t threadBytes = rhsAt + (transposesRhs ? scratchPart(depth * columns * rhsSize) : 0);
  machine.pool.reserveScratch(threads, threadBytes);

  // Transposes and packs one batch's operands, unless that is done already.
  const auto batchMemory = [=](const Memory& memory, std::int64_t batch, std::byte* scratch, bool isPacked) {
    const OffsetPair matrices = offsetsAt(batchAxes, batch);
    const auto operand = [&](std::size_t slot, std::int64_t extent, bool transposes,
                             std::byte* room) -> const std::byte* {
      const std::int64_t bytes = slot == 0 ? size : rhsSize;
      const std::byte* matrix = memory.input(slot) + matrices[slot] * extent * depth * bytes;
      if (!transposes) return matrix;
      if (!isPacked) machine.simd.transpose(bytes, {matrix, extent * bytes, room, depth * bytes, depth, extent});
      return room;
    };
    FilterView weights = filter;
    weights.data = operand(1, columns, transposesRhs, scratch + rhsAt);
    if (!isPacked) convolver->pack(weights, scratch + packedAt, scratch);
    return ProductMemory{operand(0, rows, transposesLhs, scratch + lhsAt), scratch + packedAt,
                         memory.output + batch * rows * columns * size, scratch, memory.stop};
  };
  const auto run = [=](const Memory& memory) {
    machine.pool.forEach(batches, threads, [&](std::int64_t batch, int thread) {
      if (memory.stop.requested()) return;
      convolver->run(batchMemory(memory, batch, machine.pool.scratchOf(thread, memory.scratch), false));
    });
  };
  const std::string description =
      isHybrid ? "a hybrid packed product for each batch" : "a packed product for each batch";
  if (isHybrid) return Routine{description, run, static_cast<std::size_t>(threadBytes)};
  const auto runRows = [=](const Memory& memory, RowRange range) {
    for (std::int64_t batch = range.first / rows; batch * rows < range.end && !memory.stop.requested(); ++batch) {
      const RowRange part{std::max<std::int64_t>(range.first - batch * rows, 0),
                          std::min(range.end - batch * rows, rows)};
      convolver->runRows(batchMemory(memory, batch, memory.scratch, range.continues && part.first > 0), part);
    }
  };
  return Routine{description, run, static_cast<std::size_t>(threadBytes),
                 RowWork{batches * rows, convolver->rowMultiple(), convolver->cycles() * batches, runRows,
                         static_cast<std::size_t>(threadBytes)}};
}

}  // namespace passlens::runtime::cpu
