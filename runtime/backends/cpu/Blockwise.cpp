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

/// For each channel, of the weights times their scales.
Buffer sumsOfWeights(const Blocks& blocks, const Buffer& packed) {
  Buffer memory(4 * blocks.panels() * blocks.panelWidth);
  const std::uint32_t* next = packed.as<std::uint32_t>().data();
  std::vector<double> totals(blocks.panelWidth);
  std::vector<std::int32_t> sums(blocks.panelWidth);
  for (std::int64_t panel = 0; panel < blocks.panels(); ++panel) {
    std::ranges::fill(totals, 0);
    for (std::int64_t block = 0; block < blocks.count(); ++block) {
      std::ranges::fill(sums, -8 * blocks.size);
      for (std::int64_t step = 0; step < blocks.steps(); ++step) {
        for (std::int32_t& sum : sums) {
          const std::uint32_t nibbles = *next++;
          sum += ((nibbles & 0x0F0F0F0F) + (nibbles >> 4 & 0x0F0F0F0F)) * 0x01010101 >> 24;
        }
      }
      for (std::int64_t lane = 0; lane < blocks.panelWidth; ++lane)
        totals[lane] += static_cast<double>(std::bit_cast<float>(*next++)) * sums[lane];
    }
    std::ranges::copy(totals, &memory.as<float>()[panel * blocks.panelWidth]);
  }
  return memory;
}

/// Each thread quantises a band of rows for itself, and multiplies it by all the panels or by a slice of them.
Routine manyRows(Machine machine, const Blocks& blocks, const Buffer& packed, Bounds bounds, std::int64_t rows) {
  // So many rows of inputs stay in the second level of cache while the panels pass over them.
  constexpr std::int64_t kBandBytes = 256 << 10;
  constexpr std::int64_t kTileRows = kPixelMultiple / 2;
  const std::int64_t steps = std::gcd(blocks.steps(), machine.simd.mostGroupSteps);
  const double cycles = static_cast<double>(rows * blocks.depth * blocks.channels) / 64;
  const int threads = machine.pool.threadsFor(cycles);
  const std::int64_t slices =
      rows < kLeastStreamedRows * threads ? std::min<std::int64_t>(threads, blocks.panels()) : 1;
  const std::int64_t parts = threads / slices;
  const std::int64_t bands =
      divideUp(rows, parts * std::max(kBandBytes / blocks.depth, 2 * kLeastStreamedRows)) * parts;
  const std::int64_t bandRows = std::min(divideUp(rows, bands * kTileRows) * kTileRows, rows);
  const std::int64_t scalesAt = scratchPart(blocks.depth / (steps * kStep) * (2 * steps + 1) * blocks.panelWidth * 4);
  const std::int64_t storedAt = scalesAt + scratchPart(bandRows * sizeof(RowScale));
  const auto scratchBytes = static_cast<std::size_t>(storedAt + scratchPart(bandRows * blocks.depth));
  machine.pool.reserveScratch(threads, scratchBytes);
  const Buffer weightSums = machine.isTrial ? Buffer() : sumsOfWeights(blocks, packed);

  const auto multiplyBand = [=](const Memory& memory, std::byte* scratch, std::int64_t row, std::int64_t count,
                                std::int64_t panel, std::int64_t endPanel) {
    auto* scales = reinterpret_cast<RowScale*>(scratch + scalesAt);
    std::byte* stored = scratch + storedAt;
    quantizeRows(machine.simd, memory.input<float>() + row * blocks.depth, blocks.depth, true, 0, stored,
                 std::span(scales, count));
    machine.simd.orderBlockInputs(stored, count * blocks.depth);
    const float* bias = memory.input<float>(2);
    for (; panel < endPanel && !memory.stop.requested(); ++panel) {
      const std::int64_t first = panel * blocks.panelWidth;
      machine.simd.multiplyBlockRows(
          {stored, scales, count, packed.data() + panel * blocks.panelBytes(), blocks.count(), blocks.steps() / steps,
           steps, std::min(blocks.panelWidth, blocks.channels - first), &weightSums.as<float>()[first],
           bias ? bias + first : nullptr, bounds, memory.floatOutput() + row * blocks.channels + first,
           4 * blocks.channels, scratch, packed.data() + (panel + 1) % blocks.panels() * blocks.panelBytes()});
    }
  };
  const auto run = [=](const Memory& memory) {
    machine.pool.forEach(divideUp(rows, bandRows) * slices, threads, [&](std::int64_t task, int thread) {
      const std::int64_t row = task / slices * bandRows;
      const std::int64_t slice = task % slices;
      multiplyBand(memory, machine.pool.scratchOf(thread, memory.scratch), row, std::min(bandRows, rows - row),
                   blocks.panels() * slice / slices, blocks.panels() * (slice + 1) / slices);
    });
  };
  const auto runRows = [=](const Memory& memory, RowRange range) {
    for (std::int64_t row = range.first; row < range.end; row += bandRows)
      multiplyBand(memory, memory.scratch, row, std::min(bandRows, range.end - row), 0, blocks.panels());
  };
  return {"blockwise 4-bit product in tiles", run, scratchBytes,
          RowWork{rows, kTileRows / 2, cycles, runRows, scratchBytes, true}};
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
