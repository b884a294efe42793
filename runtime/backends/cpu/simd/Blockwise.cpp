// Products with 4-bit weights that have a scale for each block.
#include "runtime/backends/cpu/simd/Vectors.h"

namespace passlens::runtime::cpu::simd {
namespace {

void multiplyBlocks(const BlockwiseProduct& product) {
  constexpr int kVectors = kMostPanelVectors;
  const std::int32_t* input = product.input;
  const std::byte* panel = product.panel;
  Floats totals[kVectors] = {};
  for (std::int64_t block = 0; block < product.blocks; ++block) {
    Ints sums[kVectors];
    PASSLENS_UNROLL
    for (Ints& sum : sums) sum = splat(*input);
    ++input;
    for (std::int64_t step = 0; step < product.steps; ++step, input += 4) {
      PASSLENS_UNROLL
      for (int v = 0; v < kVectors; ++v, panel += kVectorBytes) {
        const auto low = load<Ints>(panel);
        const Ints high = low >> 8;
        sums[v] = addWordProducts(sums[v], low & 0x000F000F, splat(input[0]));
        sums[v] = addWordProducts(sums[v], low & 0x00F000F0, splat(input[1]));
        sums[v] = addWordProducts(sums[v], high & 0x000F000F, splat(input[2]));
        sums[v] = addWordProducts(sums[v], high & 0x00F000F0, splat(input[3]));
      }
    }
    PASSLENS_UNROLL
    for (int v = 0; v < kVectors; ++v, panel += kVectorBytes)
      totals[v] = pmadd(toFloats(sums[v]), load(panel), totals[v]);
  }
  for (std::int64_t first = 0; first < product.channels; first += kLanes) {
    const Floats bias = product.bias ? load(product.bias + first) : splat(0.F);
    const Floats results = pmadd(totals[first / kLanes], splat(product.scale), bias);
    storeUpTo(product.output + first, clamp(results, product.bounds), (product.channels - first) * sizeof(float));
  }
}

constexpr std::int64_t kPanelStepBytes = kMostPanelVectors * kVectorBytes;
constexpr int kTileRows = kRegisters == 32 ? 6 : 4;
constexpr int kTileVectors = kRegisters == 32 ? 4 : 2;
constexpr std::int32_t kLowNibbles = 0x0F0F0F0F;
constexpr std::int64_t kTileStepBytes = kTileVectors * kVectorBytes;

/// Lays out a tile's width of the panel in the scratch memory. Each group has the low and the high nibbles of each of
/// its steps as bytes, then its corrections, and then its scales.
///
/// The products are of weights plus 8 and of inputs with a zero point. A correction is the two int16 that, times a
/// row's offsets, take both off again: the sum of the weights, and -8.
void unpackGroups(const BlockwiseRows product, int firstVector) {
  const std::byte* panel = product.panel + firstVector * kVectorBytes;
  std::byte* unpacked = product.scratch;
  const auto excess = static_cast<std::int32_t>(8 * 8 * product.steps);
  for (std::int64_t block = 0; block < product.blocks; ++block, panel += kPanelStepBytes) {
    const std::byte* scales = panel + product.groups * product.steps * kPanelStepBytes;
    for (; panel != scales; unpacked += 2 * kTileStepBytes) {
      Ints sums[kTileVectors] = {};
      for (std::int64_t step = 0; step < product.steps;
           ++step, panel += kPanelStepBytes, unpacked += 2 * kTileStepBytes) {
        PASSLENS_UNROLL
        for (int v = 0; v < kTileVectors; ++v) {
          const auto weights = load<Ints>(panel + v * kVectorBytes);
          const Ints low = weights & kLowNibbles;
          const Ints high = weights >> 4 & kLowNibbles;
          store(unpacked + v * kVectorBytes, low);
          store(unpacked + kTileStepBytes + v * kVectorBytes, high);
          sums[v] = addNibbleProducts(sums[v], low + high, splat(0x01010101));
        }
      }
      PASSLENS_UNROLL
      for (int v = 0; v < kTileVectors; ++v) {
        store(unpacked + v * kVectorBytes, ((totalOfNibbleProducts(sums[v]) - excess) & 0xFFFF) | -8 * 0x10000);
        store(unpacked + kTileStepBytes + v * kVectorBytes, load(scales + v * kVectorBytes));
      }
    }
  }
}

/// The integer sums of a group take all the registers, so the totals wait in memory.
template <int kRows>
[[gnu::noinline]] void multiplyBlockTile(const BlockwiseRows& product, std::int64_t firstRow, int firstVector) {
  const std::int64_t groupBytes = 8 * product.steps;
  const std::int64_t groups = product.blocks * product.groups;
  const std::int64_t depth = groups * groupBytes;
  const std::byte* input = product.input + firstRow * depth;
  const std::int32_t* offsets = product.offsets + firstRow * groups;
  const std::byte* unpacked = product.scratch;
  const std::int64_t stride = product.outputStride / 4;
  float* output = product.output + firstRow * stride + firstVector * kLanes;
  Floats totals[kRows][kTileVectors];
  PASSLENS_UNROLL
  for (int i = 0; i < kRows * kTileVectors; ++i) {
    totals[i / kTileVectors][i % kTileVectors] = Floats{};
    __builtin_prefetch(output + i / kTileVectors * stride + i % kTileVectors * kLanes, 1);
  }
  for (std::int64_t group = 0; group < groups; ++group, unpacked += 2 * kTileStepBytes) {
    Ints sums[kRows][kTileVectors];
    PASSLENS_UNROLL
    for (int i = 0; i < kRows * kTileVectors; ++i) sums[i / kTileVectors][i % kTileVectors] = Ints{};
    const std::byte* end = input + groupBytes;
    do {
      Ints weights[kTileVectors];
      PASSLENS_UNROLL
      for (int v = 0; v < kTileVectors; ++v) weights[v] = load<Ints>(unpacked + v * kVectorBytes);
      unpacked += kTileStepBytes;
      PASSLENS_UNROLL
      for (int row = 0; row < kRows; ++row) {
        const Ints values = splat(load<std::int32_t>(input + row * depth));
        PASSLENS_UNROLL
        for (int v = 0; v < kTileVectors; ++v) sums[row][v] = addNibbleProducts(sums[row][v], weights[v], values);
      }
    } while ((input += 4) != end);

    PASSLENS_UNROLL
    for (int i = 0; i < kRows * kTileVectors; ++i) {
      const int row = i / kTileVectors;
      const int v = i % kTileVectors;
      const std::byte* corrections = unpacked + v * kVectorBytes;
      const Ints sum = addWordProducts(totalOfNibbleProducts(sums[row][v]), load<Ints>(corrections),
                                       splat(offsets[row * groups + group]));
      totals[row][v] = pmadd(toFloats(sum), load(corrections + kTileStepBytes), totals[row][v]);
    }
  }
  for (int v = 0; v < kTileVectors && (firstVector + v) * kLanes < product.channels; ++v) {
    const std::int64_t first = (firstVector + v) * kLanes;
    const Floats bias = product.bias ? load(product.bias + first) : splat(0.F);
    for (int row = 0; row < kRows; ++row) {
      const Floats results = pmadd(totals[row][v], splat(product.scales[firstRow + row]), bias);
      storeUpTo(output + row * stride + v * kLanes, clamp(results, product.bounds),
                (product.channels - first) * sizeof(float));
    }
  }
}

void multiplyBlockRows(const BlockwiseRows& product) {
  for (int vector = 0; vector * kLanes < product.channels; vector += kTileVectors) {
    unpackGroups(product, vector);
    std::int64_t row = 0;
    for (; row + kTileRows <= product.rows; row += kTileRows) multiplyBlockTile<kTileRows>(product, row, vector);
    for (; row + 2 <= product.rows; row += 2) multiplyBlockTile<2>(product, row, vector);
    if (row < product.rows) multiplyBlockTile<1>(product, row, vector);
  }
}

void stageBlockRow(std::byte* row, std::int64_t groups, std::int64_t steps, std::int32_t zeroPoint,
                   std::int32_t* offsets) {
  const std::int64_t count = 8 * groups * steps;
  const auto exchange = [](Longs bytes, std::uint64_t mask, int distance) {
    const Longs differences = (bytes ^ bytes >> distance) & mask;
    return bytes ^ differences ^ differences << distance;
  };
  std::int32_t sum = 0;
  std::int64_t left = steps;
  for (std::int64_t at = 0; at < count; at += kVectorBytes) {
    const auto values = load<Longs>(row + at);
    storeUpTo(row + at, exchange(exchange(values, 0x0000FF000000FF00, 8), 0xFFFF0000, 16), count - at);
    std::int32_t fours[kLanes];
    store(fours, totalOfNibbleProducts(addNibbleProducts(Ints{}, splat(0x01010101), as<Ints>(values))));
    for (int lane = 0; lane < kLanes && at + 4 * lane < count; lane += 2) {
      sum += fours[lane] + fours[lane + 1];
      if (--left > 0) continue;
      *offsets++ = sum * 0x10000 | (-zeroPoint & 0xFFFF);
      sum = 0;
      left = steps;
    }
  }
}

void widenNibbles(const std::byte* from, std::int64_t count, std::byte* to) {
  std::int64_t i = 0;
  for (; i + kVectorBytes <= count; i += kVectorBytes) {
    const Shorts pairs = loadWidened(from + i / 2);
    store(to + i, ((((pairs & 15) ^ 8) - 8) & 0xFF) | (pairs >> 4) * 256);
  }
  for (; i < count; ++i)
    to[i] = static_cast<std::byte>(((load<std::uint8_t>(from + i / 2) >> (i % 2 * 4) & 15) ^ 8) - 8);
}

}  // namespace

void addBlockwise(Microkernels& table) {
  table.mostGroupSteps = kMostNibbleAdditions / 2;
  table.multiplyBlocks = multiplyBlocks;
  table.multiplyBlockRows = multiplyBlockRows;
  table.stageBlockRow = stageBlockRow;
  table.widenNibbles = widenNibbles;
}

}  // namespace passlens::runtime::cpu::simd
