// Matrix products against packed panels of weights, and the conversions on either side of them.
#include "runtime/backends/cpu/simd/Rescaler.h"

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

/// Writes the integer sums of a hybrid product's tile, which starts at pixel `first`, as floats.
template <int kRows, int kVectors>
PASSLENS_INLINE void storeScaled(const Ints (&sums)[kRows][kVectors], const PanelProduct& product, std::int64_t first) {
  const HybridScaling scaling = *product.hybrid;
  const Bounds bounds = product.bounds;
  const std::int64_t stride = product.outputStride;
  const std::int64_t lastBytes = 4 * std::int64_t{product.channels - (kVectors - 1) * kLanes};
  std::byte* output = product.output + first * stride;
  PASSLENS_UNROLL
  for (int row = 0; row < kRows; ++row, output += stride) {
    const RowScale input = scaling.rows[(first + row) * scaling.rowStep];
    PASSLENS_UNROLL
    for (int v = 0; v < kVectors; ++v) {
      const int at = v * kLanes;
      const Unsigneds centred = as<Unsigneds>(sums[row][v]) -
                                load<Unsigneds>(scaling.weightSums + at) * static_cast<std::uint32_t>(input.zeroPoint);
      const Floats results =
          toFloats(as<Ints>(centred)) * (load(scaling.weightScales + at) * input.scale) + load(scaling.bias + at);
      storeUpTo(output + 4 * at, clamp(results, bounds), v + 1 < kVectors ? kVectorBytes : lastBytes);
    }
  }
}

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
    weights += kVectors * (kVectorBytes + (kIsFloat ? 0 : product.skippedSteps * Step::kWeightBytes));
    if (addend) forEachSum([&](Vector&, std::int64_t at) { __builtin_prefetch(addend + at); });
    if (!kIsFloat && product.hybrid) forEachSum([&](Vector&, std::int64_t at) { __builtin_prefetch(output + at, 1); });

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
        forEachSum([&](Floats& sum, std::int64_t at) { sum = clamp(sum, kFinite) + load(addend + at); });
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
    } else if (product.hybrid) {
      storeScaled(sums, product, first);
      continue;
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
  const auto multiplyAs = [&](auto kind) {
    constexpr Arithmetic kKind = kind;
    choose<1, 2, 3, kMostPanelVectors>((product.channels + kLanes - 1) / kLanes,
                                       [&](auto vectors) { multiplyPanel<kKind, vectors>(product); });
  };
  choose<Arithmetic::Float, Arithmetic::Words, Arithmetic::NarrowWords>(arithmetic, multiplyAs);
#ifdef PASSLENS_BYTE_PRODUCTS
  choose<Arithmetic::Bytes>(arithmetic, multiplyAs);
#endif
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
}

}  // namespace passlens::runtime::cpu::simd

extern "C" void PASSLENS_SIMD_ENTRY(passlens::runtime::cpu::Microkernels& table) {
  using namespace passlens::runtime::cpu::simd;
  table.name = kName;
  table.lanes = kLanes;
  addProducts(table);
  addWinograd(table);
  addBlockwise(table);
  addWindows(table);
  addRows(table);
  addWords(table);
}
