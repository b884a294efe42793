// Measures a filter and the inputs of a tile, to tell which results of a Winograd convolution cannot be trusted.
//
// The transforms mix all 36 pixels of a tile, so each result carries rounding errors in proportion to the largest of
// them, even if that lies outside its own window. A direct sum errs only in proportion to its own terms. So a result
// is summed directly if it is not finite, if it is so small that its sign is in doubt, or if it is small and its
// window is faint beside the rest of the tile, as happens next to an outlier or at the edge of a region of zeros.
#pragma once

#include <utility>

#include "runtime/backends/cpu/simd/Vectors.h"

namespace passlens::runtime::cpu::simd {

namespace eigen = Eigen::internal;

// A result's error stays within about 2^-20 of its scale, which is the tile's greatest size times its outputGain.

/// Below this share of its scale, a result's sign is in doubt.
constexpr float kDoubtful = 0x1p-15F;
/// A window is faint if its pixels average less than this share of the greatest size.
constexpr float kFaint = 0x1p-4F;
/// A result that has this share of its scale is right to its last few bits, whatever its window.
constexpr float kLarge = 0.5F;

/// For constants, which have no slack to read into. The other lanes are zero.
PASSLENS_INLINE Floats loadUpTo(const float* from, std::int64_t count) {
  if (count >= kLanes) [[likely]]
    return load(from);
  Floats part{};
  for (int lane = 0; lane < count; ++lane) part[lane] = from[lane];
  return part;
}

/// Among the weights of one output channel. Those of an input channel that no output reads do not count.
inline float countNegligible(const float* weights, std::int64_t depth, const float* inputGains, float outputGain) {
  Ints counts{};
  for (std::int64_t k = 0; k < depth; k += kLanes) {
    const Floats negligible = load(inputGains + k) * outputGain * 0x1p-12F;
    for (int tap = 0; tap < 9; ++tap)
      counts -= eigen::pabs(loadUpTo(weights + tap * depth + k, depth - k)) < negligible;
  }
  return eigen::predux(toFloats(counts));
}

inline bool winogradGains(const float* filter, std::int64_t channels, std::int64_t depth, float* inputGains,
                          float* outputGains, float* unevenGains) {
  Ints usedBits{};
  for (std::int64_t tap = 0; tap < 9 * channels; ++tap) {
    for (std::int64_t k = 0; k < depth; k += kLanes) {
      // Magnitudes are ordered as their bits are, with NaN above all.
      const Ints bits = as<Ints>(loadUpTo(filter + tap * depth + k, depth - k)) & INT32_MAX;
      const auto greatest = load<Ints>(inputGains + k);
      store(inputGains + k, bits > greatest ? bits : greatest);
      usedBits |= bits;
    }
  }
  for (std::int64_t channel = 0; channel < channels; ++channel, filter += 9 * depth) {
    Floats greatest{};
    for (std::int64_t k = 0; k < depth; k += kLanes) {
      Floats weights{};
      for (int tap = 0; tap < 9; ++tap)
        weights = greater(weights, eigen::pabs(loadUpTo(filter + tap * depth + k, depth - k)));
      greatest = greater(greatest, weights / load(inputGains + k));
    }
    outputGains[channel] = eigen::predux_max(greatest);
    // A large input says little about a sum if its weight may well be zero, as after pruning.
    const bool isSparse = 10 * countNegligible(filter, depth, inputGains, outputGains[channel]) > 9 * depth;
    unevenGains[channel] = outputGains[channel] * (isSparse ? kFaint / kDoubtful : 1);
  }
  constexpr std::int32_t kAfterSevenBits = (1 << 17) - 1;
  return anyLane((usedBits & kAfterSevenBits) != 0);
}

/// Where the pixel of a tile is in a list of them all, which goes column by column.
constexpr int placeOf(int row, int column) { return column * kWinogradInputs + row; }

using TilePixels = const std::byte* [kWinogradProducts];

// Columns of four results suit the narrowest vectors, whatever the instruction set.
using FourFloats [[gnu::vector_size(16)]] = float;
using FourInts [[gnu::vector_size(16)]] = std::int32_t;

/// Within each group of four lanes: the sums of the two pairs of `a`, and then of those of `b`.
template <int... kLane>
PASSLENS_INLINE Floats addPairs(Floats a, Floats b, std::integer_sequence<int, kLane...> /*lanes*/) {
  constexpr auto kFirstOfPair = [](int lane) { return lane / 4 * 4 + lane % 2 * 2 + (lane % 4 < 2 ? 0 : kLanes); };
  return __builtin_shufflevector(a, b, kFirstOfPair(kLane)...) +
         __builtin_shufflevector(a, b, kFirstOfPair(kLane) + 1 ...);
}

PASSLENS_INLINE FourFloats sumOfEach(const Floats (&vectors)[4]) {
  constexpr std::make_integer_sequence<int, kLanes> kAll;
  const Floats groups = addPairs(addPairs(vectors[0], vectors[1], kAll), addPairs(vectors[2], vectors[3], kAll), kAll);
  auto sums = load<FourFloats>(&groups);
  PASSLENS_UNROLL
  for (int group = 1; group < kLanes / 4; ++group)
    sums += load<FourFloats>(reinterpret_cast<const std::byte*>(&groups) + 16 * group);
  return sums;
}

/// Neighbouring tiles share two columns.
constexpr int kPairPixels = 2 * kWinogradInputs;

/// Fills in the survey's sizes and greatest input for one pair of columns.
[[gnu::noinline]] inline void measurePair(const TilePixels& pixels, const WinogradFilter& filter, int pair,
                                          TileSurvey& survey) {
  const std::int64_t depth = filter.depth;
  const int first = pair * kPairPixels;
  const auto forEachInput = [&](std::int64_t k, auto visit) __attribute__((always_inline)) {
    const Floats gains = load(filter.inputGains + k);
    // Drops the sign, and what lies after the last channel.
    const Ints magnitude = firstLanes(depth - k) & INT32_MAX;
    PASSLENS_UNROLL
    for (int i = 0; i < kPairPixels; ++i)
      visit(i, as<Floats>(load<Ints>(pixels[first + i] + 4 * k) & magnitude), gains);
  };
  Floats lanes[kPairPixels];
  forEachInput(0, [&](int i, Floats input, Floats gains) { lanes[i] = input * gains; });
  for (std::int64_t k = kLanes; k < depth; k += kLanes)
    forEachInput(k, [&](int i, Floats input, Floats gains) { lanes[i] = pmadd(input, gains, lanes[i]); });
  Floats greatest{};
  PASSLENS_UNROLL
  for (int i = 0; i < kPairPixels; i += 4) {
    greatest = greater(greatest, greater(greater(lanes[i], lanes[i + 1]), greater(lanes[i + 2], lanes[i + 3])));
    store(survey.sizes + first + i, sumOfEach({lanes[i], lanes[i + 1], lanes[i + 2], lanes[i + 3]}));
  }
  survey.greatestInputs[pair] = eigen::predux_max(greatest);
}

/// The sum of the sizes in the windows of one column of results.
PASSLENS_INLINE FourFloats windowSizes(const TileSurvey& survey, int column) {
  const auto down = [&](int x) {
    const float* sizes = survey.sizes + placeOf(0, column + x);
    return load<FourFloats>(sizes) + load<FourFloats>(sizes + 1) + load<FourFloats>(sizes + 2);
  };
  return down(0) + down(1) + down(2);
}

/// Completes a survey that has its sizes. The comparisons pass over a NaN, which shows in the results that it reaches.
PASSLENS_INLINE void judgeSizes(TileSurvey& survey, int pixelsInside) {
  FourFloats most{};
  PASSLENS_UNROLL
  for (int first = 0; first < kWinogradProducts; first += 4) {
    const auto sizes = load<FourFloats>(survey.sizes + first);
    most = sizes > most ? sizes : most;
  }
  const float greatest = std::max({most[0], most[1], most[2], most[3]});
  FourInts large{};
  PASSLENS_UNROLL
  for (int first = 0; first < kWinogradProducts; first += 4)
    large -= load<FourFloats>(survey.sizes + first) > greatest / 4;
  survey.greatestSize = greatest;
  survey.isEven = large[0] + large[1] + large[2] + large[3] == pixelsInside;
  // A window must also outweigh any one input twice over, or all may hang on a single weight that happens to be tiny.
  survey.faintBelow =
      std::max(9 * kFaint * greatest,
               2 * std::max({survey.greatestInputs[0], survey.greatestInputs[1], survey.greatestInputs[2]}));
  FourInts faint{};
  PASSLENS_UNROLL
  for (int column = 0; column < kWinogradResults; ++column) faint |= windowSizes(survey, column) < survey.faintBelow;
  survey.hasFaintWindow = (faint[0] | faint[1] | faint[2] | faint[3]) != 0;
}

}  // namespace passlens::runtime::cpu::simd
