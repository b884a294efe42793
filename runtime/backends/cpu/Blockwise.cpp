// FullyConnected with 4-bit weights that have a scale for each block, as language models store them.
#include <bit>
#include <cstring>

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
  Buffer memory(blocks.panels() * blocks.panelUnits() * sizeof(std::uint32_t));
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

}  // namespace

std::optional<Routine> tuneBlockwise(const OpCall& call, Machine machine) {
  const std::optional<Blocks> found = blocksOf(call, machine.simd);
  if (!found) return std::nullopt;
  const Blocks blocks = *found;
  const Buffer packed = machine.isTrial ? Buffer() : pack(call.input(1), blocks);
  const std::int64_t rows = call.input(0).count() / blocks.depth;
  const std::int64_t scalesAt = scratchPart(rows * blocks.rowUnits() * 4);
  const std::int64_t storedAt = scalesAt + scratchPart(rows * 4);
  const auto run = [=, bounds = boundsOf(call.activation)](const Memory& memory) {
    auto* staged = reinterpret_cast<std::int32_t*>(memory.scratch);
    auto* scales = reinterpret_cast<float*>(memory.scratch + scalesAt);
    std::byte* stored = memory.scratch + storedAt;
    for (std::int64_t row = 0; row < rows; ++row) {
      const std::span values(memory.input<float>() + row * blocks.depth, blocks.depth);
      const auto [scale, unsignedZeroPoint] = quantizeRow(machine.simd, values, true, stored);
      stage(blocks, reinterpret_cast<const std::int8_t*>(stored), unsignedZeroPoint - 128,
            staged + row * blocks.rowUnits());
      scales[row] = scale / 16;
    }
    const float* bias = memory.input<float>(2);
    const auto cycles = static_cast<double>(rows * blocks.depth * blocks.panelWidth) / 16;
    machine.pool.forRanges(blocks.panels(), cycles, [&](std::int64_t panel, std::int64_t end) {
      for (; panel < end; ++panel) {
        const std::int64_t first = panel * blocks.panelWidth;
        for (std::int64_t row = 0; row < rows && !memory.stop.requested(); ++row) {
          machine.simd.multiplyBlocks(
              {staged + row * blocks.rowUnits(), packed.data() + panel * blocks.panelUnits() * sizeof(std::uint32_t),
               blocks.count(), blocks.steps(), std::min(blocks.panelWidth, blocks.channels - first), scales[row],
               bias ? bias + first : nullptr, bounds, memory.floatOutput() + row * blocks.channels + first});
        }
      }
    });
  };
  return Routine{"blockwise 4-bit product", run, static_cast<std::size_t>(storedAt + scratchPart(blocks.depth))};
}

}  // namespace passlens::runtime::cpu
