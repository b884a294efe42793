// Loops over neighbouring pixels, a vector of channels at a time: depthwise convolution, pooling, resizing,
// transposing.
#include "runtime/backends/cpu/simd/Rescaler.h"

namespace passlens::runtime::cpu::simd {
namespace {

/// The most results that a depthwise tile computes at once. Each input that it loads serves all those whose windows
/// cover it.
constexpr int kMostTilePixels = 8;

/// Some tiles, side by side.
struct DepthwiseTiles {
  std::int64_t firstColumn;  ///< In bytes, and negative within the left padding.
  std::int64_t columnStep;
  std::byte* output;
  std::int64_t outputStep;
  int pixels;  ///< Of each.
  std::int64_t count;
};

template <int kTilePixels>
PASSLENS_INLINE void storePixels(const Floats (&sums)[kTilePixels], int pixels, Bounds bounds, std::byte* output,
                                 std::int64_t step, std::int64_t bytes) {
  if (bytes >= kVectorBytes) [[likely]] {
    PASSLENS_UNROLL
    for (int pixel = 0; pixel < kTilePixels; ++pixel, output += step) {
      if (pixel < pixels) store(output, clamp(sums[pixel], bounds));
    }
    return;
  }
  Floats spilled[kTilePixels];
  PASSLENS_UNROLL
  for (int pixel = 0; pixel < kTilePixels; ++pixel) spilled[pixel] = sums[pixel];
  for (int pixel = 0; pixel < pixels; ++pixel, output += step) storeUpTo(output, clamp(spilled[pixel], bounds), bytes);
}

/// Of values of kSize bytes. Those of two are integers in the bits of the floats.
template <int kSize>
PASSLENS_INLINE Floats addTap(Floats sums, Floats values, Floats weights) {
  if constexpr (kSize == 2) return as<Floats>(addWordProducts(as<Ints>(sums), as<Ints>(values), as<Ints>(weights)));
  return pmadd(values, weights, sums);
}

/// Bytes are summed as floats, which is exact while the sums stay below 2^24, and faster than in integers.
/// A kWidth of 1 stands for any window, whose taps are then taken one by one. In a tile that kIsFull, all pixels are
/// wanted and only half a window at either end may lie in the padding.
template <int kSize, int kWidth, int kStride, int kTilePixels = kMostTilePixels, bool kIsFull = false>
[[gnu::noinline]] void depthwiseTiles(const DepthwiseRow& row, const DepthwiseTiles& tiles) {
  constexpr bool kQuantized = kSize < 4;
  constexpr int kColumns = (kTilePixels - 1) * kStride + kWidth;
  const std::int64_t channels = row.channels;
  const std::uint64_t rowBytes = row.width * channels * kSize;
  const std::int64_t passes = kWidth == 1 ? row.windowWidth : 1;
  const std::int64_t windowRows = row.windowRows;
  const std::int64_t rowStep = row.inputRowStep;
  const std::int64_t firstTap = (1 + row.firstWindowRow * row.windowWidth) * kLanes;
  const std::int64_t vectorWeights = (1 + row.windowHeight * row.windowWidth) * kLanes;
  const std::byte* const image = row.input;
  const Bounds bounds = row.bounds;
  const int pixels = kIsFull ? kTilePixels : tiles.pixels;
  const std::int64_t columnStep = tiles.columnStep;
  const std::int64_t outputStep = tiles.outputStep;
  // Under the exponent of 2^23, a byte is the float 2^23 + byte.
  const Ints exponent = splat(0x4B000000 | row.inputCoding.flip);
  const Floats zero = splat(0x1p23F + static_cast<float>(row.inputCoding.zeroPoint));

  // Rescaling many channels in one go keeps its long chains of dependence out of this loop.
  constexpr int kChunk = 128;
  alignas(kVectorBytes) std::int32_t totals[kQuantized ? kTilePixels * kChunk : 1];

  std::int64_t firstColumn = tiles.firstColumn;
  std::byte* output = tiles.output;
  for (std::int64_t left = tiles.count; left > 0;
       --left, firstColumn += kTilePixels * kStride * columnStep, output += kTilePixels * outputStep) {
    const float* bias = row.weights;
    for (std::int64_t channel = 0; channel < channels; channel += kLanes, bias += vectorWeights) {
      Floats sums[kTilePixels];
      PASSLENS_UNROLL
      for (Floats& sum : sums) sum = kQuantized ? Floats{} : load(bias);

      const float* weights = bias + firstTap;
      const std::byte* input = image + channel * kSize;
      for (std::int64_t y = windowRows; y > 0; --y, input += rowStep) {
        for (std::int64_t pass = 0; pass < passes; ++pass, weights += kWidth * kLanes) {
          Floats taps[kWidth];
          PASSLENS_UNROLL
          for (int x = 0; x < kWidth; ++x) taps[x] = load(weights + x * kLanes);
          const std::int64_t start = firstColumn + pass * row.dilation * channels * kSize;
          const std::byte* next = input + start;
          PASSLENS_UNROLL
          for (int column = 0; column < kColumns; ++column, next += columnStep) {
            const bool isInside = kIsFull && column >= kWidth / 2 && column < kColumns - kWidth / 2;
            if (!isInside && static_cast<std::uint64_t>(start + column * columnStep) >= rowBytes) continue;
            const Floats value = kSize == 1   ? as<Floats>(loadLaneBytes(next) ^ exponent) - zero
                                 : kSize == 2 ? as<Floats>(loadLaneWords(next))
                                              : load(next);
            PASSLENS_UNROLL
            for (int x = 0; x < kWidth; ++x) {
              const int pixel = (column - x) / kStride;
              if (column >= x && (column - x) % kStride == 0 && pixel < kTilePixels) {
                sums[pixel] = addTap<kSize>(sums[pixel], value, taps[x]);
              }
            }
          }
        }
      }

      if constexpr (kQuantized) {
        const std::int64_t first = channel & -kChunk;
        const std::int64_t count = std::min<std::int64_t>(channels - first, kChunk);
        PASSLENS_UNROLL
        for (int pixel = 0; pixel < kTilePixels; ++pixel) {
          store(totals + pixel * wholeVectors(count) + channel - first,
                kSize == 2 ? as<Unsigneds>(sums[pixel]) : as<Unsigneds>(truncate(sums[pixel])) + load<Unsigneds>(bias));
        }
        if (channel + kLanes < first + count) continue;
        const SumBlock block{totals, pixels, first, count, output + first * kSize, outputStep};
        kSize == 2 ? rescaleWide(block, *row.wideRescaling, {}) : rescale(block, *row.rescaling);
      } else {
        storePixels(sums, pixels, bounds, output + 4 * channel, outputStep, 4 * (channels - channel));
      }
    }
  }
}

template <int kSize>
void depthwiseRow(const DepthwiseRow& row) {
  auto* anyTile = depthwiseTiles<kSize, 1, 1>;
  auto* fullTile = anyTile;
  std::int64_t columnStep = row.stride;
  // A dilated window is an ordinary one among every dilation-th column.
  std::int64_t phases = 1;
  std::int64_t tilePixels = kMostTilePixels;
  if (row.stride == 1 || row.dilation == 1) {
    choose<3, 5, 7>(row.windowWidth, [&](auto width) {
      constexpr int kWidth = width;
      choose<1, 2>(row.stride, [&](auto stride) {
        constexpr int kFewer = kMostTilePixels - 1;
        const bool takesFewer = row.outputWidth % kMostTilePixels != 0 && row.outputWidth % kFewer == 0;
        anyTile = depthwiseTiles<kSize, kWidth, stride>;
        fullTile = takesFewer ? depthwiseTiles<kSize, kWidth, stride, kFewer, true>
                              : depthwiseTiles<kSize, kWidth, stride, kMostTilePixels, true>;
        tilePixels -= takesFewer;
        columnStep = phases = row.dilation;
      });
    });
  }

  const std::int64_t pixelBytes = row.channels * kSize;
  const std::int64_t halfWindow = row.windowWidth / 2 * row.dilation;
  for (std::int64_t phase = 0; phase < std::min(phases, row.outputWidth); ++phase) {
    std::int64_t remaining = phases == 1 ? row.outputWidth : (row.outputWidth - phase + phases - 1) / phases;
    for (std::int64_t x = phase; remaining > 0;) {
      const std::int64_t left = x * row.stride - row.leftPadding;
      const std::int64_t centre = left + halfWindow;
      const std::int64_t step = row.stride * phases;
      // Of the pixels from here on, those whose windows are centred inside the row.
      const std::int64_t centred = centre < 0 ? 0 : std::min(remaining, (row.width - centre + step - 1) / step);
      const bool isFull = centred >= tilePixels;
      const std::int64_t pixels = std::min(remaining, tilePixels);
      const std::int64_t count = isFull ? centred / tilePixels : 1;
      (isFull ? fullTile : anyTile)(row, {left * pixelBytes, columnStep * pixelBytes, row.output + x * pixelBytes,
                                          phases * pixelBytes, static_cast<int>(pixels), count});
      x += count * pixels * phases;
      remaining -= count * pixels;
    }
  }
}

void depthwise(const DepthwiseRow& row) {
  if (row.wideRescaling) return depthwiseRow<2>(row);
  row.rescaling ? depthwiseRow<1>(row) : depthwiseRow<4>(row);
}

/// Folds the window's pixels with total = fold(total, address), then calls finish(total, channel). `kChannels` is how
/// many of them one total holds.
template <int kChannels, int kSize, class Total, class Fold, class Finish>
PASSLENS_INLINE void foldWindow(const PixelWindow& given, Total initial, Fold fold, Finish finish) {
  const PixelWindow window = given;
  std::int64_t channel = 0;
  // Several totals at once hide the latency of each.
  const auto foldVectors = [&]<int kVectors>() __attribute__((always_inline)) {
    for (; channel + (kVectors - 1) * kChannels < window.channels; channel += kVectors * kChannels) {
      Total totals[kVectors];
      PASSLENS_UNROLL
      for (Total& total : totals) total = initial;
      for (std::int64_t y = 0; y < window.rows; ++y) {
        const std::byte* pixel = window.input + y * window.rowStride + channel * kSize;
        for (std::int64_t x = 0; x < window.columns; ++x, pixel += window.columnStride) {
          PASSLENS_UNROLL
          for (int v = 0; v < kVectors; ++v) totals[v] = fold(totals[v], pixel + v * kChannels * kSize);
        }
      }
      PASSLENS_UNROLL
      for (int v = 0; v < kVectors; ++v) finish(totals[v], channel + v * kChannels);
    }
  };
  foldVectors.template operator()<4>();
  foldVectors.template operator()<2>();
  foldVectors.template operator()<1>();
}

void reduceFloats(Reduction reduction, const PixelWindow& window, float divisor, Bounds bounds, std::byte* output) {
  const auto finish = [&](Floats result, std::int64_t channel) {
    storeUpTo(output + 4 * channel, clamp(result, bounds), 4 * (window.channels - channel));
  };
  if (reduction == Reduction::Max) {
    foldWindow<kLanes, 4>(
        window, splat(-INFINITY), [](Floats most, const std::byte* at) { return greater(most, load(at)); }, finish);
  } else {
    foldWindow<kLanes, 4>(
        window, Floats{}, [](Floats sum, const std::byte* at) { return sum + load(at); },
        [&](Floats sum, std::int64_t channel) { finish(sum / divisor, channel); });
  }
}

template <class Finish>
PASSLENS_INLINE void sumWindow(const PixelWindow& window, ByteCoding coding, Finish finish) {
  const Ints initial = splat(static_cast<std::int32_t>(-coding.zeroPoint * window.rows * window.columns));
  foldWindow<kLanes, 1>(
      window, initial, [=](Ints sum, const std::byte* at) { return sum + (loadLaneBytes(at) ^ coding.flip); }, finish);
}

void sumBytes(const PixelWindow& window, ByteCoding coding, std::int32_t* sums) {
  sumWindow(window, coding, [&](Ints sum, std::int64_t channel) { store(sums + channel, sum); });
}

void poolBytes(Reduction reduction, const PixelWindow& window, const Rescaling& rescaling, std::byte* output) {
  const std::uint8_t flip = rescaling.coding.flip;
  if (reduction == Reduction::Max) {
    const Bytes max = Bytes{} + rescaling.max;
    foldWindow<kVectorBytes, 1>(
        window, Bytes{} + rescaling.min,
        [=](Bytes most, const std::byte* at) {
          const Bytes values = load<Bytes>(at) ^ flip;
          return values > most ? values : most;
        },
        [&](Bytes most, std::int64_t channel) {
          storeUpTo(output + channel, (most < max ? most : max) ^ flip, window.channels - channel);
        });
    return;
  }
  // The stored values are averaged as they are, and the float quotient is too precise to cross an integer.
  const auto count = static_cast<std::int32_t>(window.rows * window.columns);
  const Ints half = splat(count / 2);
  const Ints min = splat(rescaling.min - flip);
  const Ints max = splat(rescaling.max - flip);
  sumWindow(window, {flip, flip}, [&](Ints sum, std::int64_t channel) {
    const Ints average = truncate(toFloats(sum < 0 ? sum - half : sum + half) / static_cast<float>(count));
    storeUpTo(output + channel, lowBytes(clamp(average, min, max)), window.channels - channel);
  });
}

template <class Finish>
PASSLENS_INLINE void sumWordWindow(const PixelWindow& window, Finish finish) {
  foldWindow<kLanes, 2>(
      window, Unsigneds{}, [](Unsigneds sum, const std::byte* at) { return sum + as<Unsigneds>(loadLaneWords(at)); },
      [&](Unsigneds sum, std::int64_t channel) { finish(as<Ints>(sum), channel); });
}

void sumWords(const PixelWindow& window, std::int32_t* sums) {
  sumWordWindow(window, [&](Ints sum, std::int64_t channel) { store(sums + channel, sum); });
}

void poolWords(Reduction reduction, const PixelWindow& window, WordStage stage, std::byte* output) {
  if (reduction == Reduction::Max) {
    const Shorts max = Shorts{} + static_cast<std::int16_t>(stage.max);
    foldWindow<kVectorBytes / 2, 2>(
        window, Shorts{} + static_cast<std::int16_t>(stage.min),
        [](Shorts most, const std::byte* at) {
          const auto values = load<Shorts>(at);
          return values > most ? values : most;
        },
        [&](Shorts most, std::int64_t channel) {
          storeUpTo(output + 2 * channel, most < max ? most : max, 2 * (window.channels - channel));
        });
    return;
  }
  // These sums have too many bits for a float.
  using Doubles [[gnu::vector_size(2 * kVectorBytes)]] = double;
  const auto count = static_cast<std::int32_t>(window.rows * window.columns);
  const Ints half = splat(count / 2);
  sumWordWindow(window, [&](Ints sum, std::int64_t channel) {
    const Ints dividend = sum < 0 ? sum - half : sum + half;
    const Doubles quotient = __builtin_convertvector(dividend, Doubles) / static_cast<double>(count);
    const Ints average = clamp(__builtin_convertvector(quotient, Ints), splat(stage.min), splat(stage.max));
    storeUpTo(output + 2 * channel, lowWords(average), 2 * (window.channels - channel));
  });
}

/// Stores blend(the four corners' addresses, down, across) for each vector of channels of each pixel.
template <int kSize, class Blend>
PASSLENS_INLINE void blendPixels(const ResizedRow row, Blend blend) {
  const std::int64_t pixelBytes = row.channels * kSize;
  std::byte* output = row.output;
  const std::byte* end = output + row.width * pixelBytes;
  for (std::int64_t x = 0; x < row.width; ++x, output += pixelBytes) {
    const auto [left, right, across] = row.columns[x];
    for (std::int64_t at = 0; at < pixelBytes; at += kLanes * kSize) {
      const std::byte* top = row.image + row.rows.first + at;
      const std::byte* bottom = row.image + row.rows.second + at;
      // What spills into the next pixel is soon overwritten.
      storeUpTo(output + at, blend({top + left, bottom + left, top + right, bottom + right}, row.rows.weight, across),
                end - output - at);
    }
  }
}

[[gnu::flatten]] void resize(const ResizedRow& row) {
  using Corners = std::array<const std::byte*, 4>;
  switch (row.format) {
    case ResizedRow::Format::Float:
      return blendPixels<4>(row, [](Corners at, float down, float across) {
        const Floats left = pmadd(load(at[0]), splat(1 - down), load(at[1]) * down);
        const Floats right = pmadd(load(at[2]), splat(1 - down), load(at[3]) * down);
        return pmadd(left, splat(1 - across), right * across);
      });
    case ResizedRow::Format::UInt8:
      // Every rounding is where the reference kernel has it.
      return blendPixels<1>(row, [](Corners at, float down, float across) {
        const auto value = [&](int corner) { return toFloats(loadLaneBytes(at[corner])); };
        return lowBytes(truncate(value(0) * (1 - down) * (1 - across) + value(1) * down * (1 - across) +
                                 value(2) * (1 - down) * across + value(3) * down * across + 0.5F));
      });
    case ResizedRow::Format::Int8:
      // The first blend is exact in floats, and the second needs 28 bits.
      return blendPixels<1>(row, [](Corners at, float down, float across) {
        const auto column = [&](int top) {
          const auto value = [&](int corner) { return toFloats(loadCentred(at[corner], {128, 128})); };
          return truncate(pmadd(value(top), splat(1024 - down), value(top + 1) * down));
        };
        const Ints left = column(0);
        const Ints sum = left * 1024 + (column(2) - left) * static_cast<std::int32_t>(across);
        return lowBytes((sum + (1 << 19) + (sum >> 31)) >> 20);
      });
  }
}

/// Within a strip of a transposition, the lines that are written stay in the cache until they are full.
constexpr std::int64_t kStripColumns = 64;

/// The side of a square of bytes or int16 values that is transposed in registers, in bytes.
constexpr int kSquareBytes = 16;

template <int kSize, std::size_t... kLane>
PASSLENS_INLINE void transposeSquare(const std::byte* from, std::int64_t fromStride, std::byte* to,
                                     std::int64_t toStride, std::index_sequence<kLane...> /*lanes*/) {
  using ByteRow [[gnu::vector_size(kSquareBytes)]] = std::uint8_t;
  using WordRow [[gnu::vector_size(kSquareBytes)]] = std::uint16_t;
  using Row = std::conditional_t<kSize == 1, ByteRow, WordRow>;
  constexpr int kSide = sizeof...(kLane);
  Row rows[kSide] = {load<Row>(from + static_cast<int>(kLane) * fromStride)...};
  // Each round interleaves the upper half of the rows with the lower, which rotates the bits of an element's place.
  PASSLENS_UNROLL
  for (int round = 1; round < kSide; round *= 2) {
    const Row before[kSide] = {rows[kLane]...};
    PASSLENS_UNROLL
    for (int i = 0; i < kSide / 2; ++i) {
      rows[2 * i] = __builtin_shufflevector(before[i], before[i + kSide / 2], (kLane / 2 + kLane % 2 * kSide)...);
      rows[2 * i + 1] =
          __builtin_shufflevector(before[i], before[i + kSide / 2], (kSide / 2 + kLane / 2 + kLane % 2 * kSide)...);
    }
  }
  (store(to + static_cast<int>(kLane) * toStride, rows[kLane]), ...);
}

template <int kSize>
void transposeBlock(const MatrixCopy& copy, std::int64_t top, std::int64_t left, std::int64_t rows,
                    std::int64_t columns) {
  const std::int64_t fromStride = copy.fromStride;
  const std::int64_t toStride = copy.toStride;
  const std::byte* from = copy.from + top * fromStride + left * kSize;
  std::byte* to = copy.to + left * toStride + top * kSize;
  if (kSize == 4 && rows == kLanes && columns == kLanes) {
    Eigen::internal::PacketBlock<Floats, kLanes> block;
    PASSLENS_UNROLL
    for (int row = 0; row < kLanes; ++row) {
      block.packet[row] = load(from + row * fromStride);
      // The processor's own prefetcher does not follow so many rows at once.
      __builtin_prefetch(from + row * fromStride + 2 * kStripColumns * kSize);
    }
    Eigen::internal::ptranspose(block);
    PASSLENS_UNROLL
    for (int column = 0; column < kLanes; ++column) store(to + column * toStride, block.packet[column]);
    return;
  }
  if constexpr (kSize < 4) {
    if (rows * kSize == kSquareBytes && columns == rows)
      return transposeSquare<kSize>(from, fromStride, to, toStride, std::make_index_sequence<kSquareBytes / kSize>());
  }
  // The longer side makes the inner loop.
  const bool isWide = columns > rows;
  const std::int64_t longer = isWide ? columns : rows;
  const std::int64_t fromSteps[] = {fromStride, kSize};
  const std::int64_t toSteps[] = {kSize, toStride};
  for (std::int64_t i = 0; i < std::min(rows, columns); ++i, from += fromSteps[!isWide], to += toSteps[!isWide]) {
#pragma GCC unroll 4
    for (std::int64_t j = 0; j < longer; ++j) {
      std::memcpy(to + j * toSteps[isWide], from + j * fromSteps[isWide], kSize);
    }
  }
}

void transpose(std::size_t elementSize, const MatrixCopy& copy) {
  choose<1U, 2U, 4U, 8U>(elementSize, [&](auto size) {
    const std::int64_t square = size == 4 ? kLanes : kSquareBytes / size;
    const std::int64_t side = size <= 4 && std::min(copy.rows, copy.columns) >= square ? square : 64;
    for (std::int64_t strip = 0; strip < copy.columns; strip += kStripColumns) {
      for (std::int64_t top = 0; top < copy.rows; top += side) {
        for (std::int64_t left = strip; left < std::min(strip + kStripColumns, copy.columns); left += side) {
          transposeBlock<size>(copy, top, left, std::min(side, copy.rows - top), std::min(side, copy.columns - left));
        }
      }
    }
  });
}

}  // namespace

void addWindows(Microkernels& table) {
  table.depthwise = depthwise;
  table.reduceFloats = reduceFloats;
  table.poolBytes = poolBytes;
  table.sumBytes = sumBytes;
  table.poolWords = poolWords;
  table.sumWords = sumWords;
  table.resize = resize;
  table.transpose = transpose;
}

}  // namespace passlens::runtime::cpu::simd
