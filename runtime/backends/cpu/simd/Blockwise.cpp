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

}  // namespace

void addBlockwise(Microkernels& table) { table.multiplyBlocks = multiplyBlocks; }

}  // namespace passlens::runtime::cpu::simd
