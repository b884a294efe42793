// FullyConnected with 4-bit weights that have a scale for each block, as language models store them.
#include <bit>
#include <cstring>
#include <numeric>

#include "core/tensor/TensorValues.h"
#include "runtime/backends/cpu/Quantized.h"
#include "runtime/backends/cpu/Routine.h"

namespace passlens::runtime::cpu {
namespace {

constexpr std::int64_t kStep = 8;                ///< The weights in one lane.
constexpr std::int64_t kLargestBlock = 1 << 14;  ///< Whose sum fits in 32 bits.

struct Blocks {
  std::int64_t channels, depth, size;
  std::int64_t panelWidth;

  std::int64_t count() const { return depth / size; }
  std::int64_t steps() const { return size / kStep; }
  std::int64_t panels() const { return divideUp(channels, panelWidth); }
  std::int64_t panelUnits() const { return count() * (steps() + 1) * panelWidth; }
  std::int64_t panelBytes() const { return 4 * panelUnits(); }
  std::int64_t rowUnits() const { return count() * (4 * steps() + 1); }
};

std::optional<Blocks> blocksOf(const OpCall& call, const Microkernels& simd) {
  const TensorRef& weights = call.input(1);
  const auto isFloat32 = [](const TensorRef& tensor) { return !tensor || tensor.type == ElementType::Float32; };
  if (!isFloat32(call.input(0)) || !isFloat32(call.input(2)) || !isFloat32(call.output()) || !weights.constant ||
      weights.type != ElementType::Int4 || weights.sparsity || weights.blocks->zeroPoints)
    return std::nullopt;
  const Blocks blocks{weights.dim(0), weights.dim(1), weights.blocks->blockSize, simd.lanes * kMostPanelVectors};
  const Tensor& scales = weights.blocks->scales;
  const bool suits = blocks.size > 0 && blocks.size <= kLargestBlock && blocks.size % kStep == 0 &&
                     blocks.depth % blocks.size == 0 && isFloat(scales.type) &&
                     scales.count() == blocks.channels * blocks.count();
  return suits ? std::optional(blocks) : std::nullopt;
}

Buffer pack(const TensorRef& weights, const Blocks& blocks) {
  constexpr std::uint32_t kAddsEight = 0x88888888;
  const Tensor& scales = weights.blocks->scales;
  Buffer memory(blocks.panels() * blocks.panelBytes());
  const std::span<std::uint32_t> packed = memory.as<std::uint32_t>();
  const std::byte* from = weights.bytes.data();
  for (std::int64_t channel = 0; channel < blocks.channels; ++channel) {
    std::int64_t at = channel / blocks.panelWidth * blocks.panelUnits() + channel % blocks.panelWidth;
    for (std::int64_t block = 0; block < blocks.count(); ++block, at += blocks.panelWidth) {
      for (std::int64_t step = 0; step < blocks.steps(); ++step, at += blocks.panelWidth, from += kStep / 2) {
        std::memcpy(&packed[at], from, kStep / 2);
        packed[at] ^= kAddsEight;
      }
      const double scale = storedValue(scales.type, scales.data.data(), channel * blocks.count() + block);
      packed[at] = std::bit_cast<std::uint32_t>(static_cast<float>(scale));
    }
  }
  return memory;
}

/// As BlockwiseProduct::input has them.
void stage(const Blocks& blocks, const std::int8_t* stored, std::int32_t zeroPoint, std::int32_t* staged) {
  for (std::int64_t block = 0; block < blocks.count(); ++block) {
    std::int32_t* start = staged++;
    std::int32_t sum = 0;
    for (std::int64_t step = 0; step < blocks.steps(); ++step, stored += kStep) {
      for (int i = 0; i < 4; ++i) {
        const std::int32_t first = stored[i] - zeroPoint;
        const std::int32_t second = stored[i + 4] - zeroPoint;
        const std::int32_t factor = i % 2 ? 1 : 16;
        *staged++ = second * factor * 0x10000 | static_cast<std::uint16_t>(first * factor);
        sum += first + second;
      }
    }
    *start = -16 * 8 * sum;
  }
}

/// Fetching the weights takes most of the time, so they are read only once.
Routine oneRow(Machine machine, const Blocks& blocks, const Buffer& packed, Bounds bounds) {
  const std::int64_t storedAt = scratchPart(blocks.rowUnits() * 4);
  const auto run = [=](const Memory& memory) {
    auto* staged = reinterpret_cast<std::int32_t*>(memory.scratch);
    std::byte* stored = memory.scratch + storedAt;
    const RowScale row = quantizeRow(machine.simd, std::span(memory.input<float>(), blocks.depth), true, stored);
    stage(blocks, reinterpret_cast<const std::int8_t*>(stored), row.zeroPoint - 128, staged);
    const float* bias = memory.input<float>(2);
    const auto cycles = static_cast<double>(blocks.depth * blocks.panelWidth) / 16;
    machine.pool.forRanges(blocks.panels(), cycles, [&](std::int64_t panel, std::int64_t end) {
      for (; panel < end; ++panel) {
        const std::int64_t first = panel * blocks.panelWidth;
        machine.simd.multiplyBlocks({staged, packed.data() + panel * blocks.panelBytes(), blocks.count(),
                                     blocks.steps(), std::min(blocks.panelWidth, blocks.channels - first),
                                     row.scale / 16, bias ? bias + first : nullptr, bounds,
                                     memory.floatOutput() + first});
      }
    });
  };
  return {"blockwise 4-bit product", run, static_cast<std::size_t>(storedAt + scratchPart(blocks.depth))};
}

Routine manyRows(Machine machine, const Blocks& blocks, const Buffer& packed, Bounds bounds, std::int64_t rows) {
  // So many rows of inputs stay in the second level of cache while the panels pass over them.
  constexpr std::int64_t kBandBytes = 384 << 10;
  const std::int64_t steps = std::gcd(blocks.steps(), machine.simd.mostGroupSteps);
  const std::int64_t groups = blocks.depth / (steps * kStep);
  const std::int64_t bandRows = divideUp(kBandBytes, blocks.depth * kPixelMultiple) * kPixelMultiple;
  const int threads = machine.pool.threadsFor(static_cast<double>(rows * blocks.depth * blocks.channels) / 64);
  const std::int64_t offsetsAt = scratchPart(groups * 2 * (steps + 1) * blocks.panelWidth * 4);
  const std::int64_t scalesAt = offsetsAt + scratchPart(rows * groups * 4);
  const std::int64_t storedAt = scalesAt + scratchPart(rows * 4);
  machine.pool.reserveScratch(threads, offsetsAt);

  const auto run = [=](const Memory& memory) {
    auto* offsets = reinterpret_cast<std::int32_t*>(memory.scratch + offsetsAt);
    auto* scales = reinterpret_cast<float*>(memory.scratch + scalesAt);
    std::byte* stored = memory.scratch + storedAt;
    machine.pool.forRanges(rows, blocks.depth, [&](std::int64_t row, std::int64_t end) {
      for (; row < end; ++row) {
        const std::int64_t at = row * blocks.depth;
        const RowScale found =
            quantizeRow(machine.simd, std::span(memory.input<float>() + at, blocks.depth), true, stored + at);
        machine.simd.stageBlockRow(stored + at, groups, steps, found.zeroPoint - 128, offsets + row * groups);
        scales[row] = found.scale;
      }
    });
    const float* bias = memory.input<float>(2);
    machine.pool.forEach(divideUp(rows, bandRows) * blocks.panels(), threads, [&](std::int64_t task, int thread) {
      if (memory.stop.requested()) return;
      const std::int64_t row = task / blocks.panels() * bandRows;
      const std::int64_t panel = task % blocks.panels();
      const std::int64_t first = panel * blocks.panelWidth;
      machine.simd.multiplyBlockRows(
          {stored + row * blocks.depth, offsets + row * groups, scales + row, std::min(bandRows, rows - row),
           packed.data() + panel * blocks.panelBytes(), blocks.count(), blocks.steps() / steps, steps,
           std::min(blocks.panelWidth, blocks.channels - first), bias ? bias + first : nullptr, bounds,
           memory.floatOutput() + row * blocks.channels + first, 4 * blocks.channels,
           machine.pool.scratchOf(thread, memory.scratch)});
    });
  };
  return {"blockwise 4-bit product in tiles", run,
          static_cast<std::size_t>(storedAt + scratchPart(rows * blocks.depth))};
}

}  // namespace

std::optional<Routine> tuneBlockwise(const OpCall& call, Machine machine) {
  const std::optional<Blocks> blocks = blocksOf(call, machine.simd);
  if (!blocks) return std::nullopt;
  const Buffer packed = machine.isTrial ? Buffer() : pack(call.input(1), *blocks);
  const std::int64_t rows = call.input(0).count() / blocks->depth;
  const Bounds bounds = boundsOf(call.activation);
  return rows == 1 ? oneRow(machine, *blocks, packed, bounds) : manyRows(machine, *blocks, packed, bounds, rows);
}

}  // namespace passlens::runtime::cpu
