// Operators that fold consecutive axes.
#include "core/ops/shapes/Axes.h"
#include "core/tensor/TensorValues.h"
#include "runtime/backends/cpu/Quantized.h"
#include "runtime/backends/cpu/Routine.h"
#include "runtime/backends/reference/numeric/ByteExponentials.h"
#include "runtime/backends/reference/numeric/Int16Exponentials.h"

namespace passlens::runtime::cpu {
namespace {

/// The channels that one task reduces.
constexpr std::int64_t kStrip = 128;

/// The input as [outer, reduced, inner], if no axis that is kept lies between two that are reduced.
std::optional<shapes::AxisSplit> reducedSplit(const OpCall& call) {
  if (!call.input(1).constant) return std::nullopt;
  const std::vector<bool> reduced = shapes::listedAxes(call);
  shapes::AxisSplit split;
  for (std::size_t axis = 0; axis < reduced.size(); ++axis) {
    const std::int64_t extent = call.input(0).shape[axis];
    if (reduced[axis] && extent > 1 && split.inner > 1) return std::nullopt;
    (reduced[axis] ? split.extent : split.extent > 1 ? split.inner : split.outer) *= extent;
  }
  return split;
}

/// Calls reduce(PixelWindow, address of its results) for strips of the inner axis.
template <class Reduce>
Routine reducingStrips(Machine machine, shapes::AxisSplit split, std::int64_t size, Reduce reduce) {
  const std::int64_t strips = divideUp(split.inner, kStrip);
  const double cycles = static_cast<double>(split.extent * std::min(split.inner, kStrip)) / 4;
  return {"reduction across rows", [=](const Memory& memory) {
            machine.pool.forRanges(split.outer * strips, cycles, [&](std::int64_t task, std::int64_t end) {
              for (; task < end; ++task) {
                const std::int64_t outer = task / strips;
                const std::int64_t first = task % strips * kStrip;
                reduce(PixelWindow{memory.input() + (outer * split.extent * split.inner + first) * size, 1, 0,
                                   split.extent, split.inner * size, std::min(kStrip, split.inner - first)},
                       memory.output + (outer * split.inner + first) * size);
              }
            });
          }};
}

Routine reducingFloats(const OpCall& call, Machine machine, shapes::AxisSplit split) {
  const Reduction reduction = call.kind == OpKind::ReduceMax ? Reduction::Max : Reduction::Sum;
  const float divisor = call.kind == OpKind::Mean ? static_cast<float>(split.extent) : 1;
  // As in the reference kernel, a maximum starts from the least finite float.
  const Bounds bounds{reduction == Reduction::Max ? std::numeric_limits<float>::lowest() : kUnbounded.min,
                      kUnbounded.max};
  if (split.inner > 1) {
    return reducingStrips(machine, split, 4, [=](const PixelWindow& window, std::byte* output) {
      machine.simd.reduceFloats(reduction, window, divisor, bounds, output);
    });
  }
  return rowRoutine(
      "reduction along rows", machine, split.outer, split.extent / 8.0 + 10, [=](const Memory& memory, RowRange rows) {
        machine.simd.reduceRows(reduction, memory.input<float>() + rows.first * split.extent, rows.end - rows.first,
                                split.extent, divisor, memory.floatOutput() + rows.first);
      });
}

Routine summingIntegers(const OpCall& call, Machine machine, shapes::AxisSplit split) {
  const Multiplier factor = meanMultiplier(call.input(0), call.output(), call.kind == OpKind::Mean ? split.extent : 1);
  const OutputStage stage = outputStage(call.output());
  const ByteCoding coding = codingOf(call.input(0));
  const ElementType type = call.output().type;
  const bool hasWords = type == ElementType::Int16;
  const auto finish = [=](std::int32_t sum) {
    return stage(rescale(static_cast<std::int32_t>(sum - split.extent * coding.zeroPoint), factor));
  };
  if (split.inner == 1) {
    return rowRoutine("reduction along rows", machine, split.outer, split.extent / 16.0 + 20,
                      [=](const Memory& memory, RowRange rows) {
                        for (std::int64_t row = rows.first; row < rows.end; ++row) {
                          const std::byte* values = memory.input() + row * split.extent * bytesOf(type);
                          storeInteger(type, memory.output, row,
                                       finish(hasWords ? machine.simd.sumWordRow(values, split.extent)
                                                       : machine.simd.sumByteRow(values, split.extent, coding.flip)));
                        }
                      });
  }
  if (hasWords) {
    return reducingStrips(machine, split, 2, [=](const PixelWindow& window, std::byte* output) {
      std::array<std::int32_t, kStrip> sums;
      machine.simd.sumWords(window, sums.data());
      std::transform(sums.begin(), sums.begin() + window.channels, reinterpret_cast<std::int16_t*>(output), finish);
    });
  }
  const RescalingTable rescaling(std::vector(kStrip, factor), call.output(), stage);
  return reducingStrips(machine, split, 1, [=](const PixelWindow& window, std::byte* output) {
    std::array<std::int32_t, kStrip> sums;
    machine.simd.sumBytes(window, coding, sums.data());
    machine.simd.rescale({sums.data(), 1, 0, window.channels, output, 0}, *rescaling);
  });
}

Routine byteSoftmax(const OpCall& call, Machine machine) {
  using reference::numeric::ByteExponentials;
  const std::int64_t columns = call.output().dim(-1);
  const Buffer table(256 * sizeof(std::int32_t));
  std::ranges::generate(table.as<std::int32_t>(),
                        [exp = ByteExponentials(call), difference = 0]() mutable { return exp(difference--); });
  return rowRoutine("softmax along rows", machine, call.output().count() / columns, columns + 80.0,
                    [=, flip = flipOf(call.input(0)), coding = ByteCoding{flipOf(call.output())}](const Memory& memory,
                                                                                                  RowRange rows) {
                      const std::int32_t* weights = table.as<std::int32_t>().data();
                      for (std::int64_t at = rows.first * columns; at < rows.end * columns; at += columns) {
                        const auto [sum, greatest] =
                            machine.simd.weighBytes(memory.input() + at, columns, flip, weights);
                        Multiplier share = loops::ByteSoftmax::shareOf(std::min<std::int64_t>(sum, INT32_MAX), 8);
                        // A shift of more than 31 bits leaves nothing.
                        if (share.exponent < -31) share = {0, -1};
                        machine.simd.shareBytes(memory.input() + at, columns, flip, weights, greatest,
                                                {&share.mantissa, &share.exponent, Rounding::Rectified, coding, 0, 255},
                                                memory.output + at);
                      }
                    });
}

std::optional<Routine> wordSoftmax(const OpCall& call, Machine machine) {
  // A weight has 15 bits, and their sum must fit in 31.
  constexpr std::int64_t kMostColumns = 1 << 16;
  constexpr std::int32_t kDifferences = 1 << 16;
  const std::int64_t columns = call.output().dim(-1);
  if (columns > kMostColumns) return std::nullopt;
  const loops::ShortSoftmax softmax = reference::numeric::shortSoftmaxOf(call);
  const Buffer table(machine.isTrial ? 0 : 2 * kDifferences);
  std::ranges::generate(table.as<std::int16_t>(),
                        [&, difference = 0]() mutable { return softmax.weightOf(difference--); });
  return rowRoutine("softmax along rows", machine, call.output().count() / columns, 2.0 * columns + 50,
                    [=](const Memory& memory, RowRange rows) {
                      for (std::int64_t at = 2 * rows.first * columns; at < 2 * rows.end * columns; at += 2 * columns) {
                        const auto [inverse, shift] = softmax.shareOf(machine.simd.weighWords(
                            memory.input() + at, columns, table.as<std::int16_t>().data(), memory.output + at));
                        machine.simd.scaleWords(memory.output + at, columns, inverse, shift);
                      }
                    });
}

}  // namespace

std::optional<Routine> tuneReduction(const OpCall& call, Machine machine) {
  const std::optional<shapes::AxisSplit> split = reducedSplit(call);
  if (!split) return std::nullopt;
  if (isFloat32(call.input(0)) && isFloat32(call.output())) return reducingFloats(call, machine, *split);
  if (call.kind != OpKind::ReduceMax && isQuantizedWord(call.input(0)) && isQuantizedWord(call.output()))
    return summingIntegers(call, machine, *split);
  const bool sumsFit = split->extent <= INT32_MAX / 256;
  const bool isFixedPoint =
      call.kind == OpKind::Mean || (call.kind == OpKind::Sum && call.output().type == ElementType::UInt8);
  if (!isFixedPoint || !isQuantizedByte(call.input(0)) || !isQuantizedByte(call.output()) || !sumsFit) {
    return std::nullopt;
  }
  return summingIntegers(call, machine, *split);
}

std::optional<Routine> tuneArgMax(const OpCall& call, Machine machine) {
  const TensorRef& input = call.input(0);
  const ElementType index = call.output().type;
  const std::optional<shapes::AxisSplit> split = reducedSplit(call);
  if (!split || split->extent > kMostSearched || !(isFloat32(input) || isByte(input)) ||
      (index != ElementType::Int32 && index != ElementType::Int64)) {
    return std::nullopt;
  }
  const std::int64_t length = split->extent;
  const std::int64_t inner = split->inner;
  const std::int64_t size = isFloat32(input) ? 4 : 1;
  const auto run = [=, flip = flipOf(input)](const Memory& memory) {
    // Any other axis is first made the last.
    for (std::int64_t outer = 0; inner > 1 && outer < split->outer; ++outer) {
      const std::int64_t at = outer * length * inner * size;
      machine.simd.transpose(size,
                             {memory.input() + at, inner * size, memory.scratch + at, length * size, length, inner});
    }
    const std::byte* rows = inner > 1 ? memory.scratch : memory.input();
    machine.pool.forRanges(split->outer * inner, 15 + length / 2.0, [&](std::int64_t row, std::int64_t end) {
      for (; row < end; ++row) {
        const std::byte* values = rows + row * length * size;
        const std::int64_t best = size == 4
                                      ? machine.simd.findGreatestFloat(reinterpret_cast<const float*>(values), length)
                                      : machine.simd.findGreatestByte(values, length, flip);
        if (index == ElementType::Int64) {
          reinterpret_cast<std::int64_t*>(memory.output)[row] = best;
        } else {
          reinterpret_cast<std::int32_t*>(memory.output)[row] = static_cast<std::int32_t>(best);
        }
      }
    });
  };
  return Routine{"search along rows", run, static_cast<std::size_t>(inner > 1 ? scratchPart(input.count() * size) : 0)};
}

std::optional<Routine> tuneSoftmax(const OpCall& call, Machine machine) {
  if (isQuantizedWord(call.input(0)) && isQuantizedWord(call.output())) return wordSoftmax(call, machine);
  if (isQuantizedByte(call.input(0)) && isQuantizedByte(call.output())) return byteSoftmax(call, machine);
  const float beta = call.attributes.real("beta");
  if (!isFloat32(call.input(0)) || !isFloat32(call.output()) || !(beta > 0)) return std::nullopt;
  const std::int64_t columns = call.output().dim(-1);
  return rowRoutine("softmax along rows", machine, call.output().count() / columns, 2.0 * columns + 30,
                    [=](const Memory& memory, RowRange rows) {
                      machine.simd.softmax(memory.input<float>() + rows.first * columns, rows.end - rows.first, columns,
                                           columns, beta, memory.floatOutput() + rows.first * columns);
                    });
}

}  // namespace passlens::runtime::cpu
