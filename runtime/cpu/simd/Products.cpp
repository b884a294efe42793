// Matrix products against packed panels of weights, and the conversions and transforms on either side of them.
#include "runtime/cpu/simd/Rescaler.h"

namespace passlens::runtime::cpu::simd {
namespace {

constexpr int kFloatPanelVectors = kRegisters == 32 ? 4 : 3;
constexpr int kIntegerPanelVectors = kRegisters == 32 ? 4 : 2;

template <Arithmetic kArithmetic>
struct Step {
  using Vector = std::conditional_t<kArithmetic == Arithmetic::Float, Floats, Ints>;
  static constexpr int kWeightBytes = kArithmetic == Arithmetic::NarrowWords ? kVectorBytes / 2 : kVectorBytes;

  PASSLENS_INLINE static Vector input(const std::byte* from) {
    return splat(load<std::conditional_t<kArithmetic == Arithmetic::Float, float, std::int32_t>>(from));
  }

  PASSLENS_INLINE static Vector weights(const std::byte* from) {
    if constexpr (kArithmetic == Arithmetic::NarrowWords) return as<Ints>(loadWidened(from));
    return load<Vector>(from);
  }

  PASSLENS_INLINE static Vector add(Vector sums, Vector inputs, Vector weights) {
    if constexpr (kArithmetic == Arithmetic::Float) {
      return pmadd(inputs, weights, sums);
#ifdef PASSLENS_BYTE_PRODUCTS
    } else if constexpr (kArithmetic == Arithmetic::Bytes) {
      return addByteProducts(sums, inputs, weights);
#endif
    } else {
      return addWordProducts(sums, inputs, weights);
    }
  }
};

/// Computes as many whole tiles of kRows pixels as remain from `first` on, and returns where it stopped. A tile's sums
/// stay in registers from the bias to the store.
template <Arithmetic kArithmetic, int kRows, int kVectors, bool kFetchesAhead = false>
[[gnu::noinline]] std::int64_t multiplyTiles(const PanelProduct& product, std::int64_t first) {
  using Step = Step<kArithmetic>;
  using Vector = typename Step::Vector;
  constexpr bool kIsFloat = kArithmetic == Arithmetic::Float;
  // All the tiles together walk once over the upcoming weights.
  const std::byte* upcoming = product.upcoming;
  const std::int64_t tiles = product.pixels / kRows;
  const std::int64_t fetchStep =
      kFetchesAhead ? std::min<std::int64_t>((kVectors * Step::kWeightBytes + tiles - 1) / tiles, 64) : 0;
  const bool clamps = product.bounds.min != kUnbounded.min;
  const bool isPartial = kIsFloat && product.channels < kVectors * kLanes;
  const std::int64_t stride = product.outputStride;
  std::byte* output = product.output + first * stride;
  const std::byte* addend = kIsFloat && product.addend ? product.addend + first * stride : nullptr;

  for (; first + kRows <= product.pixels; first += kRows, output += kRows * stride) {
    const std::byte* weights = product.panel;
    const std::byte* rows[kRows];
    Vector sums[kRows][kVectors];
    // Calls visit(sum, where it lies from the tile's start).
    const auto forEachSum = [&](auto visit) __attribute__((always_inline)) {
      PASSLENS_UNROLL
      for (int i = 0; i < kRows * kVectors; ++i)
        visit(sums[i / kVectors][i % kVectors], i / kVectors * stride + i % kVectors * kVectorBytes);
    };
    PASSLENS_UNROLL
    for (int row = 0; row < kRows; ++row) {
      rows[row] = product.input + product.pixelOffsets[first + row];
      PASSLENS_UNROLL
      for (int v = 0; v < kVectors; ++v) sums[row][v] = load<Vector>(weights + v * kVectorBytes);
    }
    weights += kVectors * kVectorBytes;
    if (addend) forEachSum([&](Vector&, std::int64_t at) { __builtin_prefetch(addend + at); });

    std::int64_t run = 0;
    do {
      std::int64_t at = product.runOffsets[run];
      const std::int64_t end = at + 4 * product.steps;
      do {
        if constexpr (kFetchesAhead) __builtin_prefetch(upcoming += fetchStep, 0, 2);
        Vector factors[kVectors];
        PASSLENS_UNROLL
        for (int v = 0; v < kVectors; ++v) factors[v] = Step::weights(weights + v * Step::kWeightBytes);
        weights += kVectors * Step::kWeightBytes;
        PASSLENS_UNROLL
        for (int row = 0; row < kRows; ++row) {
          const Vector input = Step::input(rows[row] + at);
          PASSLENS_UNROLL
          for (int v = 0; v < kVectors; ++v) sums[row][v] = Step::add(sums[row][v], input, factors[v]);
        }
      } while ((at += 4) != end);
    } while (++run != product.runs);

    if constexpr (kIsFloat) {
      if (addend) {
        forEachSum([&](Floats& sum, std::int64_t at) { sum += load(addend + at); });
        addend += kRows * stride;
      }
      if (clamps) forEachSum([bounds = product.bounds](Floats& sum, std::int64_t) { sum = clamp(sum, bounds); });
      if (isPartial) [[unlikely]] {
        // The mask tells the compiler that the rest is whole floats.
        const std::int64_t rest = (4 * product.channels) & (kVectorBytes - 4);
        int stored = 0;
        forEachSum([&](Floats& sum, std::int64_t at) __attribute__((always_inline)) {
          storeUpTo(output + at, sum, ++stored % kVectors == 0 ? rest : kVectorBytes);
        });
        continue;
      }
    }
    forEachSum([&](Vector& sum, std::int64_t at) { store(output + at, sum); });
  }
  return first;
}

template <Arithmetic kArithmetic, int kVectors>
void multiplyPanel(const PanelProduct& product) {
  std::int64_t done = 0;
  if constexpr (kVectors <= (kArithmetic == Arithmetic::Float ? kFloatPanelVectors : kIntegerPanelVectors)) {
    constexpr int kRows = std::min(8, kRegisters * 3 / 4 / kVectors);
    static_assert(kPixelMultiple % kRows == 0);
    if (product.pixels >= kRows) {
      done = product.upcoming ? multiplyTiles<kArithmetic, kRows, kVectors, true>(product, 0)
                              : multiplyTiles<kArithmetic, kRows, kVectors>(product, 0);
    }
    if (done + 4 <= product.pixels) done = multiplyTiles<kArithmetic, 4, kVectors>(product, done);
    if (done + 2 <= product.pixels) done = multiplyTiles<kArithmetic, 2, kVectors>(product, done);
  }
  if (done < product.pixels) multiplyTiles<kArithmetic, 1, kVectors>(product, done);
}

void multiply(Arithmetic arithmetic, const PanelProduct& product) {
#ifdef PASSLENS_BYTE_PRODUCTS
  constexpr Arithmetic kNarrow = Arithmetic::Bytes;
#else
  constexpr Arithmetic kNarrow = Arithmetic::NarrowWords;
#endif
  choose<Arithmetic::Float, Arithmetic::Words, kNarrow>(arithmetic, [&](auto kind) {
    constexpr Arithmetic kKind = kind;
    choose<1, 2, 3, kMostPanelVectors>((product.channels + kLanes - 1) / kLanes,
                                       [&](auto vectors) { multiplyPanel<kKind, vectors>(product); });
  });
}

void stageBytes(Arithmetic arithmetic, const std::byte* from, std::int64_t count, std::uint8_t flip, std::byte* to) {
  if (arithmetic == Arithmetic::Bytes) {
    for (std::int64_t i = 0; i < count; i += kVectorBytes) storeUpTo(to + i, load<Bytes>(from + i) ^ flip, count - i);
    return;
  }
  for (std::int64_t i = 0; i < count; i += kVectorBytes / 2) {
    storeUpTo(to + 2 * i, (loadWidened(from + i) & 0xFF) ^ static_cast<std::int16_t>(flip), 2 * (count - i));
  }
}

std::int32_t centreWeights(Arithmetic arithmetic, const std::byte* from, std::int64_t count, ByteCoding coding,
                           std::byte* to) {
  const bool wide = arithmetic == Arithmetic::Words;
  const auto flip = static_cast<std::int16_t>(coding.flip);
  const auto zeroPoint = static_cast<std::int16_t>(coding.zeroPoint);
  Ints sums{};
  std::int64_t i = 0;
  for (; i + 2 * kLanes <= count; i += 2 * kLanes) {
    const Shorts centred = ((loadWidened(from + i) & 0xFF) ^ flip) - zeroPoint;
    sums = addWordProducts(sums, as<Ints>(centred), splat(0x10001));
    wide ? store(to + 2 * i, centred) : store(to + i, __builtin_convertvector(centred, HalfChars));
  }
  // Constants have no slack to read into.
  std::uint32_t sum = 0;
  for (; i < count; ++i) {
    const auto centred = static_cast<std::int16_t>((load<std::uint8_t>(from + i) ^ flip) - zeroPoint);
    sum += centred;
    wide ? store(to + 2 * i, centred) : store(to + i, static_cast<std::int8_t>(centred));
  }
  for (int lane = 0; lane < kLanes; ++lane) sum += sums[lane];
  return static_cast<std::int32_t>(sum);
}

void scaleHybrid(const SumBlock& given, const HybridScaling& scaling) {
  const SumBlock block = given;
  const std::int64_t stride = wholeVectors(block.channels);
  for (std::int64_t channel = 0; channel < block.channels; channel += kLanes) {
    const std::int64_t at = block.firstChannel + channel;
    const auto weightSums = load<Unsigneds>(scaling.weightSums + at);
    const Floats weightScales = load(scaling.weightScales + at);
    const Floats bias = load(scaling.bias + at);
    for (std::int64_t pixel = 0; pixel < block.pixels; ++pixel) {
      const RowScale row = scaling.rows[pixel * scaling.rowStep];
      const Unsigneds sums = load<Unsigneds>(block.sums + pixel * stride + channel) -
                             weightSums * static_cast<std::uint32_t>(row.zeroPoint);
      const Floats results = toFloats(as<Ints>(sums)) * (weightScales * row.scale) + bias;
      storeUpTo(block.output + pixel * block.outputStride + 4 * channel, clamp(results, scaling.bounds),
                4 * (block.channels - channel));
    }
  }
}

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
  const Floats oddA = pmadd(d[1], splat(-2.0F), d[3]) * kA;
  const Floats oddB = pmadd(d[1], splat(-0.5F), d[3]) * kB;
  out[0] = pmadd(d[2], splat(-2.5F), d[0] + d[4]);
  out[1] = evenA + oddA;
  out[2] = evenA - oddA;
  out[3] = evenB + oddB;
  out[4] = evenB - oddB;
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
  for (int row = 0; row < kFrom; ++row) {
    PASSLENS_UNROLL
    for (int column = 0; column < kFrom; ++column) line[column] = read(row, column);
    kTransform(line, halfway[row]);
  }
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

void winogradInput(const std::byte* image, const WinogradTile& given) {
  const WinogradTile tile = given;
  for (std::int64_t at = 0; at < 4 * tile.channels; at += kVectorBytes) {
    transformSquare<kWinogradInputs, kWinogradInputs, transformInputs>(
        [&](int row, int column) {
          return isInside(tile, row, column) ? load(image + pixelOffset(tile, row, column) + at) : Floats{};
        },
        [&](int row, int column, Floats value) {
          store(tile.transformed + (row * kWinogradInputs + column) * tile.productStride + at, value);
        });
  }
}

bool winogradOutput(const WinogradTile& given, const float* bias, const std::byte* addend, Bounds bounds,
                    std::byte* image) {
  const WinogradTile tile = given;
  Floats zeroIfFinite{};
  for (std::int64_t at = 0; at < 4 * tile.channels; at += kVectorBytes) {
    const Floats offsets = load(bias + at / 4);
    transformSquare<kWinogradInputs, kWinogradResults, transformProducts>(
        [&](int row, int column) {
          return load(tile.transformed + (row * kWinogradInputs + column) * tile.productStride + at);
        },
        [&](int row, int column, Floats value) {
          if (!isInside(tile, row, column)) return;
          zeroIfFinite = pmadd(value, Floats{}, zeroIfFinite);
          const std::int64_t offset = pixelOffset(tile, row, column) + at;
          value += offsets;
          if (addend) value += load(addend + offset);
          storeUpTo(image + offset, clamp(value, bounds), 4 * tile.channels - at);
        });
  }
  return Eigen::internal::predux(zeroIfFinite) == 0;
}

}  // namespace

[[gnu::flatten]] void rescale(const SumBlock& given, const Rescaling& rescaling) {
  chooseRounding(rescaling, [&](auto rounding) {
    const SumBlock block = given;
    const Narrower narrow(rescaling);
    const std::int64_t stride = wholeVectors(block.channels);
    for (std::int64_t channel = 0; channel < block.channels; channel += kLanes) {
      const Rescaler<rounding> rescaler(rescaling, block.firstChannel + channel);
      const std::int32_t* sums = block.sums + channel;
      std::byte* output = block.output + channel;
      std::int64_t pixels = block.pixels;
      for (; pixels >= 4; pixels -= 4, sums += 4 * stride, output += 4 * block.outputStride) {
        const Bytes results = narrow([&](int i) { return rescaler(load<Ints>(sums + i * stride)); });
        storeQuarters(output, block.outputStride, results, 4, block.channels - channel);
      }
      for (; pixels > 0; --pixels, sums += stride, output += block.outputStride) {
        const Ints rescaled = rescaler(load<Ints>(sums));
        storeQuarters(output, 0, narrow([&](int) { return rescaled; }), 1, block.channels - channel);
      }
    }
  });
}

void addProducts(Microkernels& table) {
#ifdef PASSLENS_BYTE_PRODUCTS
  table.hasByteProducts = true;
#endif
  table.floatPanelVectors = kFloatPanelVectors;
  table.integerPanelVectors = kIntegerPanelVectors;
  table.multiply = multiply;
  table.stageBytes = stageBytes;
  table.centreWeights = centreWeights;
  table.rescale = rescale;
  table.scaleHybrid = scaleHybrid;
  table.winogradWeights = winogradWeights;
  table.winogradInput = winogradInput;
  table.winogradOutput = winogradOutput;
}

}  // namespace passlens::runtime::cpu::simd

extern "C" void PASSLENS_SIMD_ENTRY(passlens::runtime::cpu::Microkernels& table) {
  using namespace passlens::runtime::cpu::simd;
  table.name = kName;
  table.lanes = kLanes;
  addProducts(table);
  addBlockwise(table);
  addWindows(table);
  addRows(table);
}
