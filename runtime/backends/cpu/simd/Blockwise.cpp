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
constexpr int kTileVectors = 2;
constexpr int kUsualSteps = 4;  ///< Of a block of 32.
constexpr std::int32_t kLowNibbles = 0x0F0F0F0F;
constexpr std::int64_t kTileStepBytes = kTileVectors * kVectorBytes;

/// Lays out a tile's width of the panel in the scratch memory. Each group has the low and the high nibbles of each of
/// its steps as signed bytes, and then its scales.
void unpackGroups(const BlockwiseRows product, int firstVector) {
  const std::byte* panel = product.panel + firstVector * kVectorBytes;
  std::byte* unpacked = product.scratch;
  for (std::int64_t block = 0; block < product.blocks; ++block, panel += kPanelStepBytes) {
    const std::byte* scales = panel + product.groups * product.steps * kPanelStepBytes;
    for (; panel != scales; unpacked += kTileStepBytes) {
      for (std::int64_t step = 0; step < product.steps;
           ++step, panel += kPanelStepBytes, unpacked += 2 * kTileStepBytes) {
        PASSLENS_UNROLL
        for (int v = 0; v < kTileVectors; ++v) {
          const auto weights = load<Ints>(panel + v * kVectorBytes);
          store(unpacked + v * kVectorBytes, as<Bytes>(weights & kLowNibbles) - 8);
          store(unpacked + kTileStepBytes + v * kVectorBytes, as<Bytes>(weights >> 4 & kLowNibbles) - 8);
        }
      }
      std::memcpy(unpacked, scales, kTileStepBytes);
    }
  }
}

/// Walks over the upcoming panel, by the same distance for each group of each tile.
struct Fetching {
  const std::byte* next;
  std::int64_t distance;
};

/// The share of a row's zero point comes off only at the end. If kSteps is 0, the product says how many there are.
template <int kRows, int kSteps = 0>
[[gnu::noinline]] void multiplyBlockTile(const BlockwiseRows& product, std::int64_t firstRow, int firstVector,
                                         Fetching fetching) {
  const std::int64_t groupBytes = 8 * (kSteps > 0 ? kSteps : product.steps);
  const std::int64_t groups = product.blocks * product.groups;
  const std::int64_t depth = groups * groupBytes;
  const std::byte* input = product.input + firstRow * depth;
  const std::byte* unpacked = product.scratch;
  const std::int64_t stride = product.outputStride / 4;
  float* output = product.output + firstRow * stride + firstVector * kLanes;
  Floats totals[kRows][kTileVectors];
  PASSLENS_UNROLL
  for (int i = 0; i < kRows * kTileVectors; ++i) {
    totals[i / kTileVectors][i % kTileVectors] = Floats{};
    __builtin_prefetch(output + i / kTileVectors * stride + i % kTileVectors * kLanes, 1);
  }
  for (std::int64_t group = 0; group < groups;
       ++group, unpacked += kTileStepBytes, fetching.next += fetching.distance) {
    for (std::int64_t at = 0; at < fetching.distance; at += 64) __builtin_prefetch(fetching.next + at, 0, 2);
    Ints sums[kRows][kTileVectors];
    PASSLENS_UNROLL
    for (int i = 0; i < kRows * kTileVectors; ++i) sums[i / kTileVectors][i % kTileVectors] = Ints{};
#pragma GCC unroll 8
    for (std::int64_t done = 0; done < groupBytes; done += 4, input += 4) {
      Ints weights[kTileVectors];
      PASSLENS_UNROLL
      for (int v = 0; v < kTileVectors; ++v) weights[v] = load<Ints>(unpacked + v * kVectorBytes);
      unpacked += kTileStepBytes;
      PASSLENS_UNROLL
      for (int row = 0; row < kRows; ++row) {
        const Ints values = splat(load<std::int32_t>(input + row * depth));
        PASSLENS_UNROLL
        for (int v = 0; v < kTileVectors; ++v) sums[row][v] = addNibbleProducts(sums[row][v], values, weights[v]);
      }
    }

    PASSLENS_UNROLL
    for (int i = 0; i < kRows * kTileVectors; ++i) {
      const int row = i / kTileVectors;
      const int v = i % kTileVectors;
      totals[row][v] =
          pmadd(toFloats(totalOfNibbleProducts(sums[row][v])), load(unpacked + v * kVectorBytes), totals[row][v]);
    }
  }
  PASSLENS_UNROLL
  for (int v = 0; v < kTileVectors; ++v) {
    const std::int64_t first = (firstVector + v) * kLanes;
    if (first >= product.channels) break;
    const Floats bias = product.bias ? load(product.bias + first) : splat(0.F);
    PASSLENS_UNROLL
    for (int row = 0; row < kRows; ++row) {
      const RowScale scale = product.scales[firstRow + row];
      const Floats centred = pmadd(load(product.weightSums + first), toFloats(splat(-scale.zeroPoint)), totals[row][v]);
      const Floats results = pmadd(centred, splat(scale.scale), bias);
      storeUpTo(output + row * stride + v * kLanes, clamp(results, product.bounds),
                (product.channels - first) * sizeof(float));
    }
  }
}

void multiplyBlockRows(const BlockwiseRows& product) {
  const std::int64_t groups = product.blocks * product.groups;
  const std::int64_t tiles = std::max<std::int64_t>(product.rows / kTileRows, 1) * kPanelStepBytes / kTileStepBytes;
  const std::int64_t panelBytes = product.blocks * (product.groups * product.steps + 1) * kPanelStepBytes;
  Fetching fetching{product.upcoming, (panelBytes + tiles * groups - 1) / (tiles * groups)};
  for (int vector = 0; vector * kLanes < product.channels; vector += kTileVectors) {
    unpackGroups(product, vector);
    std::int64_t row = 0;
    for (; row + kTileRows <= product.rows; row += kTileRows, fetching.next += groups * fetching.distance)
      (product.steps == kUsualSteps ? multiplyBlockTile<kTileRows, kUsualSteps>
                                    : multiplyBlockTile<kTileRows>)(product, row, vector, fetching);
    for (; row + 2 <= product.rows; row += 2) multiplyBlockTile<2>(product, row, vector, {});
    if (row < product.rows) multiplyBlockTile<1>(product, row, vector, {});
  }
}

void orderBlockInputs(std::byte* values, std::int64_t count) {
  const auto exchange = [](Longs bytes, std::uint64_t mask, int distance) {
    const Longs differences = (bytes ^ bytes >> distance) & mask;
    return bytes ^ differences ^ differences << distance;
  };
  for (std::int64_t at = 0; at < count; at += kVectorBytes)
    storeUpTo(values + at, exchange(exchange(load<Longs>(values + at), 0x0000FF000000FF00, 8), 0xFFFF0000, 16),
              count - at);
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
  table.orderBlockInputs = orderBlockInputs;
  table.widenNibbles = widenNibbles;
}

}  // namespace passlens::runtime::cpu::simd
