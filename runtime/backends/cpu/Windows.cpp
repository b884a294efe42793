// Sliding windows that keep channels apart: depthwise convolutions and pools.
#include <bit>
#include <cstring>

#include "core/ops/Window.h"
#include "core/support/Error.h"
#include "runtime/backends/cpu/Quantized.h"
#include "runtime/backends/cpu/Strides.h"
#include "runtime/backends/cpu/Subnormals.h"

namespace passlens::runtime::cpu {
namespace {

/// Sums of so many products of two centred bytes are exact in a float.
constexpr std::int64_t kMostByteTaps = (1 << 24) / (255 * 255);
constexpr std::int64_t kMostAveragedIntegers = 1 << 15;
/// About how many products one call of the depthwise microkernel makes, so that even a vast row can be stopped.
constexpr std::int64_t kProductsAtOnce = std::int64_t{1} << 28;

/// The taps of a window that fall inside the image, along one axis.
struct Taps {
  std::int64_t first, count;
  std::int64_t position;  ///< Of the first, in the image.
};

Taps tapsInside(std::int64_t start, std::int64_t window, std::int64_t dilation, std::int64_t extent) {
  const auto tapsBefore = [&](std::int64_t position) {
    const std::int64_t distance = std::max<std::int64_t>(position - start, 0);
    return std::min(dilation == 1 ? distance : divideUp(distance, dilation), window);
  };
  const std::int64_t first = tapsBefore(0);
  const std::int64_t count = tapsBefore(extent) - first;
  return {first, count, count > 0 ? start + first * dilation : 0};
}

/// Calls visit(memory, row of all the images' outputs, first input row under its window, taps).
template <class Visit>
Routine sweeping(std::string_view name, Machine machine, const Shape& input, const Sweep2D& sweep,
                 std::int64_t channels, const Visit& visit) {
  const double cyclesPerRow = static_cast<double>(sweep.outputWidth * divideUp(channels, machine.simd.lanes)) *
                              static_cast<double>(sweep.window.height * sweep.window.width);
  return rowRoutine(
      fmt::format("{} {}x{}", name, sweep.window.height, sweep.window.width), machine, input[0] * sweep.outputHeight,
      cyclesPerRow, [=, height = input[1]](const Memory& memory, RowRange rows) {
        const FlushSubnormals flushing;
        for (std::int64_t row = rows.first; row < rows.end; ++row) {
          const Taps taps = tapsInside(row % sweep.outputHeight * sweep.stride.vertical - sweep.padding.top,
                                       sweep.window.height, sweep.dilation.vertical, height);
          visit(memory, row, row / sweep.outputHeight * height + taps.position, taps);
        }
      });
}

/// Lays out the weights as DepthwiseRow describes.
void packDepthwise(const Memory& memory, const ProductNumerics& numerics, std::int64_t taps, std::int64_t channels,
                   int lanes, float* packed) {
  const bool isWide = numerics.kind == ProductNumerics::Kind::Wide;
  const auto weight = [&](std::int64_t at) {
    if (numerics.kind == ProductNumerics::Kind::Float) return memory.input<float>(1)[at];
    const std::int32_t centred =
        (memory.input<std::uint8_t>(1)[at] ^ numerics.weights.flip) - numerics.weights.zeroPoint;
    return isWide ? std::bit_cast<float>(centred & 0xFFFF) : static_cast<float>(centred);
  };
  for (std::int64_t first = 0; first < channels; first += lanes) {
    const std::int64_t count = std::min<std::int64_t>(lanes, channels - first);
    if (memory.input(2) && !isWide) std::memcpy(packed, memory.input<float>(2) + first, 4 * count);
    packed += lanes;
    for (std::int64_t tap = 0; tap < taps; ++tap, packed += lanes) {
      for (std::int64_t lane = 0; lane < count; ++lane) packed[lane] = weight(tap * channels + first + lane);
    }
  }
}

}  // namespace

std::optional<Routine> tuneDepthwise(const OpCall& call, Machine machine) {
  const std::optional<ProductNumerics> numerics = productNumerics(call, {0, 1, 2}, call.output().dim(3));
  Sweep2D sweep = sweepOf(call);
  const std::int64_t taps = sweep.window.height * sweep.window.width;
  if (!numerics) return std::nullopt;
  if (numerics->kind == ProductNumerics::Kind::Hybrid) return tuneAsFloats(call, machine, 0, tuneDepthwise);
  const bool quantized = numerics->kind == ProductNumerics::Kind::Quantized;
  const bool isWide = numerics->kind == ProductNumerics::Kind::Wide;
  if ((quantized && taps > kMostByteTaps) || (isWide && taps > kMostWordProducts) || numerics->hasWordWeights)
    return std::nullopt;

  Shape input = call.input(0).shape;
  if (input[2] == 1 && sweep.window.width == 1 && sweep.outputWidth == 1 && sweep.padding.left == 0) {
    // A single column is the same bytes as a single row, along which the microkernel's tiles lie.
    std::swap(input[1], input[2]);
    sweep = {{1, sweep.window.height},
             {1, sweep.stride.vertical},
             {1, sweep.dilation.vertical},
             {.left = sweep.padding.top},
             1,
             sweep.outputHeight};
  }
  const std::int64_t channels = call.output().dim(3);
  const std::int64_t size = numerics->inputBytes();
  const int lanes = machine.simd.lanes;
  const Buffer weights(4 * (1 + taps) * alignUp(channels, lanes));
  const auto pack = [=](const Memory& memory) {
    packDepthwise(memory, *numerics, taps, channels, lanes, weights.as<float>().data());
  };
  const bool packsOnce = areConstant(call, {1, 2});
  if (packsOnce && !machine.isTrial) withConstants(call, pack);

  const std::int64_t multiplier = channels / input[3];
  const std::int64_t width = input[2];
  const std::int64_t rowBytes = width * channels * size;
  const std::int64_t columnsAtOnce = divideUp(kProductsAtOnce, taps * channels);
  const auto convolveRow = [=](const Memory& memory, std::int64_t row, std::int64_t inputRow, Taps rows) {
    const std::byte* pixels = multiplier > 1 ? memory.scratch : memory.input();
    for (std::int64_t x = 0; x < sweep.outputWidth && !memory.stop.requested(); x += columnsAtOnce) {
      machine.simd.depthwise({pixels + inputRow * rowBytes, sweep.dilation.vertical * rowBytes, rows.first, rows.count,
                              sweep.window.height, sweep.window.width, width, channels, sweep.stride.horizontal,
                              sweep.dilation.horizontal, sweep.padding.left - x * sweep.stride.horizontal,
                              std::min(columnsAtOnce, sweep.outputWidth - x), weights.as<float>().data(),
                              memory.output + (row * sweep.outputWidth + x) * channels * size, numerics->bounds,
                              numerics->input, quantized ? &*numerics->rescaling : nullptr,
                              isWide ? &*numerics->wideRescaling : nullptr});
    }
  };
  Routine routine = sweeping("depthwise", machine, input, sweep, channels, convolveRow);
  if (packsOnce && multiplier == 1) return routine;

  // With a depth multiplier, each input channel is first repeated that many times.
  const StridedCopy repeat({call.input(0).count(), multiplier}, OffsetPair{1, 0}, OffsetPair{multiplier, 1}, size);
  const auto run = [=, convolve = routine.run](const Memory& memory) {
    if (!packsOnce) pack(memory);
    if (multiplier > 1) repeat(machine, memory.input(), memory.scratch);
    convolve(memory);
  };
  return Routine{routine.description, run,
                 static_cast<std::size_t>(multiplier > 1 ? scratchPart(input[0] * input[1] * rowBytes) : 0)};
}

std::optional<Routine> tunePool(const OpCall& call, Machine machine) {
  const Shape input = call.input(0).shape;
  const Sweep2D sweep = sweepOf(call);
  const Reduction reduction = call.kind == OpKind::MaxPool2D ? Reduction::Max : Reduction::Sum;
  const bool isFloat = isFloat32(call.input(0));
  const bool isWord = isQuantizedWord(call.output());
  const std::int64_t mostTaps = std::min(sweep.window.height, input[1]) * std::min(sweep.window.width, input[2]);
  // A window that sees only padding has no result to speak of, and is left to the reference kernel.
  const bool alwaysSeesInput = std::max(sweep.padding.top, sweep.padding.bottom) < sweep.window.height &&
                               std::max(sweep.padding.left, sweep.padding.right) < sweep.window.width;
  const bool countsPadding = call.attributes.text("divisor") == "Static" && sweep.padding != Padding2D{};
  if (!alwaysSeesInput || countsPadding || call.input(0).type != call.output().type ||
      !(isFloat || ((isWord || isQuantizedByte(call.output())) && mostTaps <= kMostAveragedIntegers))) {
    return std::nullopt;
  }
  const OutputStage stage = isFloat ? OutputStage() : outputStage(call.output(), call.activation);
  const RescalingTable clamping = isFloat || isWord ? RescalingTable() : RescalingTable({}, call.output(), stage);
  const Bounds bounds = boundsOf(call.activation);
  const std::int64_t pixelBytes = input[3] * bytesOf(call.output().type);
  const std::int64_t rowBytes = input[2] * pixelBytes;

  const auto poolRow = [=](const Memory& memory, std::int64_t row, std::int64_t inputRow, Taps rows) {
    std::byte* output = memory.output + row * sweep.outputWidth * pixelBytes;
    for (std::int64_t x = 0; x < sweep.outputWidth && !memory.stop.requested(); ++x, output += pixelBytes) {
      const Taps columns =
          tapsInside(x * sweep.stride.horizontal - sweep.padding.left, sweep.window.width, 1, input[2]);
      const std::byte* corner = memory.input() + inputRow * rowBytes + columns.position * pixelBytes;
      const PixelWindow window{corner, rows.count, rowBytes, columns.count, pixelBytes, input[3]};
      if (isFloat) {
        machine.simd.reduceFloats(reduction, window, static_cast<float>(rows.count * columns.count), bounds, output);
      } else if (isWord) {
        machine.simd.poolWords(reduction, window, wordStage(stage), output);
      } else {
        machine.simd.poolBytes(reduction, window, *clamping, output);
      }
    }
  };
  return sweeping("pool", machine, input, sweep, input[3], poolRow);
}

}  // namespace passlens::runtime::cpu
