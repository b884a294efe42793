// The transforms of Winograd's F(4x4, 3x3), and the direct sums for the results that WinogradSurvey.h doubts.
#include "runtime/backends/cpu/simd/WinogradSurvey.h"

namespace passlens::runtime::cpu::simd {
namespace {

/// Near the subnormals, which are flushed to zero, errors stop shrinking with the inputs.
constexpr float kLeastTrusted = 0x1p-100F;
/// Below this size, finite products cannot overflow as they are transformed back.
constexpr float kGreatestSafe = 0x1p100F;

// The transforms interpolate at 0, +-a, +-b and infinity. These points lose less to rounding than +-1 and +-2 do.
constexpr float kA = 0.70710678F;
constexpr float kB = 1.41421356F;

PASSLENS_INLINE void transformWeights(const Floats (&g)[3], Floats (&out)[kWinogradInputs]) {
  const Floats evenA = pmadd(g[2], splat(0.5F), g[0]) * (-2.0F / 3);
  const Floats evenB = pmadd(g[2], splat(2.0F), g[0]) * (1.0F / 6);
  const Floats oddA = g[1] * (-2 * kA / 3);
  const Floats oddB = g[1] * (kB / 6);
  out[0] = g[0];
  out[1] = evenA + oddA;
  out[2] = evenA - oddA;
  out[3] = evenB + oddB;
  out[4] = evenB - oddB;
  out[5] = g[2];
}

PASSLENS_INLINE void transformInputs(const Floats (&d)[kWinogradInputs], Floats (&out)[kWinogradInputs]) {
  const Floats evenA = pmadd(d[2], splat(-2.0F), d[4]);
  const Floats evenB = pmadd(d[2], splat(-0.5F), d[4]);
  const Floats oddA = pmadd(d[1], splat(-2.0F), d[3]);
  const Floats oddB = pmadd(d[1], splat(-0.5F), d[3]);
  out[0] = pmadd(d[2], splat(-2.5F), d[0] + d[4]);
  out[1] = pmadd(oddA, splat(kA), evenA);
  out[2] = pmadd(oddA, splat(-kA), evenA);
  out[3] = pmadd(oddB, splat(kB), evenB);
  out[4] = pmadd(oddB, splat(-kB), evenB);
  out[5] = pmadd(d[3], splat(-2.5F), d[1] + d[5]);
}

PASSLENS_INLINE void transformProducts(const Floats (&m)[kWinogradInputs], Floats (&out)[kWinogradResults]) {
  const Floats evenA = m[1] + m[2];
  const Floats evenB = m[3] + m[4];
  const Floats oddA = (m[1] - m[2]) * kA;
  const Floats oddB = (m[3] - m[4]) * kB;
  out[0] = m[0] + evenA + evenB;
  out[1] = oddA + oddB;
  out[2] = pmadd(evenA, splat(0.5F), evenB + evenB);
  out[3] = pmadd(oddA, splat(0.5F), pmadd(oddB, splat(2.0F), m[5]));
}

/// Applies a transform along the rows of a square and then along its columns.
template <int kFrom, int kTo, auto kTransform, class Read, class Write>
PASSLENS_INLINE void transformSquare(Read read, Write write) {
  Floats halfway[kFrom][kTo];
  Floats line[kFrom];
  PASSLENS_UNROLL
  for (int row = 0; row < kFrom; ++row) {
    PASSLENS_UNROLL
    for (int column = 0; column < kFrom; ++column) line[column] = read(row, column);
    kTransform(line, halfway[row]);
  }
  PASSLENS_UNROLL
  for (int column = 0; column < kTo; ++column) {
    Floats results[kTo];
    PASSLENS_UNROLL
    for (int row = 0; row < kFrom; ++row) line[row] = halfway[row][column];
    kTransform(line, results);
    PASSLENS_UNROLL
    for (int row = 0; row < kTo; ++row) write(row, column, results[row]);
  }
}

void winogradWeights(const float* taps, std::int64_t count, std::byte* transformed, std::int64_t productStride) {
  for (std::int64_t i = 0; i < count; i += kLanes) {
    transformSquare<3, kWinogradInputs, transformWeights>(
        [&](int row, int column) { return load(taps + (3 * row + column) * count + i); },
        [&](int row, int column, Floats value) {
          store(transformed + (row * kWinogradInputs + column) * productStride + 4 * i, value);
        });
  }
}

PASSLENS_INLINE bool isInside(const WinogradTile& tile, int row, int column) {
  return static_cast<std::uint64_t>(tile.top + row) < tile.height &&
         static_cast<std::uint64_t>(tile.left + column) < tile.width;
}

PASSLENS_INLINE std::int64_t pixelOffset(const WinogradTile& tile, int row, int column) {
  return ((tile.top + row) * tile.width + tile.left + column) * tile.pixelStride;
}

/// Points at each pixel of a tile, or at zeros for the padding. Gives the number that lie in the image.
PASSLENS_INLINE int findPixels(const std::byte* image, const WinogradTile& tile, const std::byte* zeros,
                               TilePixels& pixels) {
  const auto forEachPixel = [&](auto visit) __attribute__((always_inline)) {
    PASSLENS_UNROLL
    for (int i = 0; i < kWinogradProducts; ++i) pixels[i] = visit(i % kWinogradInputs, i / kWinogradInputs);
  };
  if (isInside(tile, 0, 0) && isInside(tile, kWinogradInputs - 1, kWinogradInputs - 1)) {
    const std::byte* corner = image + pixelOffset(tile, 0, 0);
    forEachPixel([&](int row, int column) {
      return corner + row * (tile.width * tile.pixelStride) + column * tile.pixelStride;
    });
    return kWinogradProducts;
  }
  const auto within = [](std::int64_t distance) {
    return static_cast<int>(std::clamp<std::int64_t>(distance, 0, kWinogradInputs));
  };
  const int firstRow = within(-tile.top);
  const int endRow = within(tile.height - tile.top);
  const int firstColumn = within(-tile.left);
  const int endColumn = within(tile.width - tile.left);
  forEachPixel([&](int, int) { return zeros; });
  for (int row = firstRow; row < endRow; ++row) {
    const std::int64_t first = pixelOffset(tile, row, 0);
    PASSLENS_UNROLL
    for (int column = 0; column < kWinogradInputs; ++column) {
      if (column >= firstColumn && column < endColumn)
        pixels[placeOf(row, column)] = image + (first + column * tile.pixelStride);
    }
  }
  return (endRow - firstRow) * (endColumn - firstColumn);
}

/// Not inline, or the compiler would first work out and store all 72 addresses, to use each only a few times.
[[gnu::noinline]] void transformVector(const TilePixels& pixels, std::int64_t at, std::byte* transformed,
                                       std::int64_t productStride) {
  transformSquare<kWinogradInputs, kWinogradInputs, transformInputs>(
      [&](int row, int column) { return load(pixels[placeOf(row, column)] + at); },
      [&](int row, int column, Floats value) {
        store(transformed + (row * kWinogradInputs + column) * productStride, value);
      });
}

void winogradInput(const std::byte* image, const WinogradTile& given, const WinogradFilter& filter,
                   const TileSurvey* left, TileSurvey& survey) {
  const WinogradTile tile = given;
  TilePixels pixels;
  const int pixelsInside = findPixels(image, tile, filter.zeros, pixels);
  if (left) {
    std::memcpy(survey.sizes, left->sizes + 2 * kPairPixels, kPairPixels * sizeof(float));
    survey.greatestInputs[0] = left->greatestInputs[2];
  }
  for (int pair = left ? 1 : 0; pair < 3; ++pair) measurePair(pixels, filter, pair, survey);
  for (std::int64_t at = 0; at < 4 * tile.channels; at += kVectorBytes)
    transformVector(pixels, at, tile.transformed + at, tile.productStride);
  judgeSizes(survey, pixelsInside);
}

/// Calls write(row, column, results with their bias) for one vector of channels.
template <class Write>
PASSLENS_INLINE void transformBack(const WinogradTile& tile, std::int64_t at, Floats bias, Write write) {
  transformSquare<kWinogradInputs, kWinogradResults, transformProducts>(
      [&](int row, int column) {
        return load(tile.transformed + (row * kWinogradInputs + column) * tile.productStride + at);
      },
      [&](int row, int column, Floats value) __attribute__((always_inline)) { write(row, column, value + bias); });
}

float directSum(const WinogradResults& results, int row, int column, std::int64_t channel) {
  const std::int64_t depth = results.filter.depth;
  const float* weights = results.filter.weights + 9 * depth * channel;
  Floats even[3]{};
  Floats odd[3]{};
  for (int y = row; y < row + 3; ++y) {
    PASSLENS_UNROLL
    for (int x = 0; x < 3; ++x, weights += depth) {
      if (!isInside(results.inputTile, y, column + x) || results.survey.sizes[placeOf(y, column + x)] == 0) continue;
      const auto* inputs =
          reinterpret_cast<const float*>(results.input + pixelOffset(results.inputTile, y, column + x));
      // Two sums, so that each product need not wait for the last.
      std::int64_t k = 0;
      for (; k + 2 * kLanes <= depth; k += 2 * kLanes) {
        even[x] = pmadd(load(inputs + k), load(weights + k), even[x]);
        odd[x] = pmadd(load(inputs + k + kLanes), load(weights + k + kLanes), odd[x]);
      }
      for (; k < depth; k += kLanes)
        even[x] = pmadd(loadUpTo(inputs + k, depth - k), loadUpTo(weights + k, depth - k), even[x]);
    }
  }
  return eigen::predux((even[0] + odd[0]) + (even[1] + odd[1]) + (even[2] + odd[2])) + results.filter.bias[channel];
}

/// Stores one vector of channels of any tile, with direct sums in the place of doubtful results.
[[gnu::noinline]] void storeChecked(const WinogradTile& tile, const WinogradResults& results, std::int64_t at,
                                    Floats bias, Floats trusted) {
  const Floats large =
      load(results.filter.outputGains + results.firstChannel + at / 4) * (kLarge * results.survey.greatestSize);
  Floats values[kWinogradResults][kWinogradResults];
  transformBack(tile, at, bias, [&](int row, int column, Floats value) { values[row][column] = value; });
  const std::int64_t lanes = std::min<std::int64_t>(tile.channels - at / 4, kLanes);
  for (int row = 0; row < kWinogradResults; ++row) {
    for (int column = 0; column < kWinogradResults && isInside(tile, row, column); ++column) {
      Floats value = values[row][column];
      const float windowSize = windowSizes(results.survey, column)[row];
      const Floats least = windowSize < results.survey.faintBelow ? greater(trusted, large) : trusted;
      const Ints doubtful = ~((eigen::pabs(value) >= least) & (eigen::pabs(value) < INFINITY)) & firstLanes(lanes);
      if (windowSize == 0) {
        value = bias;
      } else if (anyLane(doubtful)) {
        for (int lane = 0; lane < lanes; ++lane) {
          if (doubtful[lane] != 0) value[lane] = directSum(results, row, column, results.firstChannel + at / 4 + lane);
        }
      }
      const std::int64_t offset = pixelOffset(tile, row, column) + at;
      if (results.addend) value = clamp(value, kFinite) + load(results.addend + offset);
      storeUpTo(results.output + offset, clamp(value, results.bounds), 4 * lanes);
    }
  }
}

/// Stores one whole vector of channels of a whole tile, and says whether all of them can be trusted.
template <bool kAdds>
[[gnu::noinline]] bool storeUnchecked(const WinogradTile& given, const WinogradResults& results, std::int64_t at,
                                      Floats bias, Floats trusted) {
  const Bounds bounds = results.bounds;
  const WinogradTile tile = given;
  const std::byte* const addend = results.addend;
  std::byte* const output = results.output;
  Floats least = splat(INFINITY);
  Floats zeroIfFinite{};
  transformBack(tile, at, bias, [&](int row, int column, Floats value) __attribute__((always_inline)) {
    least = pmin(least, eigen::pabs(value));
    // Each of the 36 products reaches a corner.
    if (row % 3 == 0 && column % 3 == 0) zeroIfFinite = pmadd(value, Floats{}, zeroIfFinite);
    const std::int64_t offset = pixelOffset(tile, row, column) + at;
    store(output + offset, clamp(kAdds ? value + load(addend + offset) : value, bounds));
  });
  return !anyLane(~(least + zeroIfFinite >= trusted));
}

void winogradOutput(const WinogradTile& tile, const WinogradResults& results) {
  const TileSurvey& survey = results.survey;
  const bool isPlain = isInside(tile, kWinogradResults - 1, kWinogradResults - 1) && !survey.hasFaintWindow &&
                       survey.greatestSize < kGreatestSafe;
  const float* gains = (survey.isEven ? results.filter.outputGains : results.filter.unevenGains) + results.firstChannel;
  const float doubtful = std::max(kDoubtful * survey.greatestSize, kLeastTrusted);
  for (std::int64_t at = 0; at < 4 * tile.channels; at += kVectorBytes) {
    const Floats bias = load(results.filter.bias + results.firstChannel + at / 4);
    const Floats trusted = load(gains + at / 4) * doubtful;
    const bool isDone = isPlain && at + kVectorBytes <= 4 * tile.channels &&
                        (results.addend ? storeUnchecked<true>(tile, results, at, bias, trusted)
                                        : storeUnchecked<false>(tile, results, at, bias, trusted));
    if (!isDone) storeChecked(tile, results, at, bias, trusted);
  }
}

}  // namespace

void addWinograd(Microkernels& table) {
  table.winogradGains = winogradGains;
  table.winogradWeights = winogradWeights;
  table.winogradInput = winogradInput;
  table.winogradOutput = winogradOutput;
}

}  // namespace passlens::runtime::cpu::simd
