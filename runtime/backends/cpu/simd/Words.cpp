// Loops over int16 values, each of which takes a 32-bit lane. Some of them also serve bytes.
#include "runtime/backends/cpu/simd/Rescaler.h"

namespace passlens::runtime::cpu::simd {
namespace {

using SignedLongs [[gnu::vector_size(kVectorBytes)]] = std::int64_t;

constexpr std::uint64_t kLowHalf = 0xFFFFFFFF;

std::int16_t* asWords(std::byte* bytes) { return reinterpret_cast<std::int16_t*>(bytes); }

PASSLENS_INLINE Ints finish(Ints rescaled, WordStage stage) {
  return clamp(rescaled, splat(stage.min - stage.zeroPoint), splat(stage.max - stage.zeroPoint)) + stage.zeroPoint;
}

class Scaler {
public:
  PASSLENS_INLINE explicit Scaler(WordScaling scaling)
      : scaling_(scaling), rescaler_(splat(scaling.mantissa), splat(scaling.exponent)) {}

  PASSLENS_INLINE Unsigneds centre(Ints values) const { return as<Unsigneds>(values - scaling_.zeroPoint); }
  PASSLENS_INLINE Ints rescale(Unsigneds values) const { return rescaler_(as<Ints>(values)); }
  PASSLENS_INLINE Unsigneds operator()(Ints values) const {
    return as<Unsigneds>(rescale(centre(values) << scaling_.leftShift));
  }

private:
  WordScaling scaling_;
  Rescaler<Rounding::General> rescaler_;
};

/// 64 bits for each lane of a vector of Ints.
struct WideLanes {
  Longs even, odd;

  PASSLENS_INLINE static WideLanes join(Longs low, Longs high) {
    return {(low & kLowHalf) | high << 32, low >> 32 | (high & ~kLowHalf)};
  }
  PASSLENS_INLINE Ints lowHalves() const { return as<Ints>((even & kLowHalf) | odd << 32); }
};

/// Adds a part to the totals of one vector of channels, which rescale(totals) turns into results after the last.
template <class Rescale>
PASSLENS_INLINE void addPart(const SumBlock& block, const WideRescaling& rescaling, SumPart part, std::int64_t channel,
                             Rescale rescale) {
  const std::int64_t at = block.firstChannel + channel;
  const std::int64_t stride = wholeVectors(block.channels);
  const auto evenFactors = as<Longs>(load<Unsigneds>(rescaling.factors + at) << part.shift);
  const Longs oddFactors = evenFactors >> 32;
  const auto starts = WideLanes::join(load<Longs>(rescaling.lowStarts + at), load<Longs>(rescaling.highStarts + at));
  for (std::int64_t pixel = 0; pixel < block.pixels; ++pixel) {
    const std::int64_t index = pixel * stride + channel;
    const auto sums = load<Longs>(block.sums + index);
    const Longs even = part.isFirst ? starts.even : load<Longs>(part.totals + 8 * index);
    const Longs odd = part.isFirst ? starts.odd : load<Longs>(part.totals + 8 * index + kVectorBytes);
    const WideLanes totals{even + multiplyLow(sums, evenFactors), odd + multiplyLow(sums >> 32, oddFactors)};
    if (part.isLast) {
      storeUpTo(block.output + pixel * block.outputStride + 2 * channel,
                lowWords(finish(rescale(totals), rescaling.stage)), 2 * (block.channels - channel));
    } else {
      store(part.totals + 8 * index, totals.even);
      store(part.totals + 8 * index + kVectorBytes, totals.odd);
    }
  }
}

void splitWords(const std::byte* from, std::int64_t count, std::byte* low, std::byte* high) {
  const auto split = [&]<class Words>(std::int64_t at) {
    const auto words = load<Words>(from + at);
    store<Words>(low + at, words & 0xFF);
    store<Words>(high + at, words >> 8);
  };
  std::int64_t at = 0;
  for (; at + kVectorBytes <= 2 * count; at += kVectorBytes) split.operator()<Shorts>(at);
  for (; at < 2 * count; at += 2) split.operator()<std::int16_t>(at);
}

template <BinaryOp kOp, class Element>
[[gnu::flatten]] void binaryWordRows(const WordArithmetic arithmetic, const BinaryBlock block) {
  using enum BinaryOp;
  constexpr int kSize = sizeof(Element);
  const Scaler lhs(arithmetic.lhs);
  const Scaler rhs(arithmetic.rhs);
  const Scaler result(arithmetic.result);
  const auto prepare = [&](const Scaler& scaler, const std::byte* from) {
    const Ints values = kSize == 2 ? loadLaneWords(from) : loadCentred(from, {arithmetic.flip, arithmetic.flip});
    if constexpr (kOp == Maximum || kOp == Minimum) return as<Unsigneds>(values);
    return kOp == Mul ? scaler.centre(values) : scaler(values);
  };
  const auto combine = [&](Unsigneds a, Unsigneds b) {
    if constexpr (kOp == Maximum) return as<Ints>(as<Ints>(a) > as<Ints>(b) ? a : b);
    if constexpr (kOp == Minimum) return as<Ints>(as<Ints>(a) < as<Ints>(b) ? a : b);
    const Unsigneds exact = kOp == Mul ? a * b : kOp == Add ? a + b : kOp == Sub ? a - b : (a - b) * (a - b);
    return finish(result.rescale(exact), arithmetic.stage);
  };
  for (std::int64_t row = 0; row < block.rows; ++row) {
    const std::byte* left = block.lhs.data + row * block.lhs.rowStride;
    const std::byte* right = block.rhs.data + row * block.rhs.rowStride;
    const Unsigneds a = Unsigneds{} + (block.lhs.repeats ? prepare(lhs, left)[0] : 0);
    const Unsigneds b = Unsigneds{} + (block.rhs.repeats ? prepare(rhs, right)[0] : 0);
    fill(reinterpret_cast<Element*>(block.output) + row * block.columns, block.columns, [&](std::int64_t i) {
      const Ints results = combine(block.lhs.repeats ? a : prepare(lhs, left + kSize * i),
                                   block.rhs.repeats ? b : prepare(rhs, right + kSize * i));
      if constexpr (kSize == 2) {
        return lowWords(results);
      } else {
        return lowBytes(results);
      }
    });
  }
}

void binaryWords(const WordArithmetic& arithmetic, const BinaryBlock& block) {
  using enum BinaryOp;
  if (arithmetic.elementBytes == 1) {
    return choose<Maximum, Minimum, SquaredDifference>(
        arithmetic.op, [&](auto op) { binaryWordRows<op, std::byte>(arithmetic, block); });
  }
  choose<Add, Sub, Mul, Maximum, Minimum, SquaredDifference>(
      arithmetic.op, [&](auto op) { binaryWordRows<op, std::int16_t>(arithmetic, block); });
}

void lookUpWords(const std::byte* input, std::int64_t count, const std::byte* table, std::byte* output) {
#pragma GCC unroll 8
  for (std::int64_t i = 0; i < count; ++i)
    std::memcpy(output + 2 * i, table + 2 * std::size_t{load<std::uint16_t>(input + 2 * i)}, 2);
}

void quantizeWords(const float* input, std::int64_t count, float scale, std::int32_t zeroPoint, std::byte* output) {
  const Bounds steps{static_cast<float>(INT16_MIN - zeroPoint), static_cast<float>(INT16_MAX - zeroPoint)};
  fill(asWords(output), count,
       [=](std::int64_t i) { return lowWords(roundWithin(load(input + i) / scale, steps) + zeroPoint); });
}

void dequantizeWords(const std::byte* input, std::int64_t count, float scale, std::int32_t zeroPoint, float* output) {
  fill(output, count, [=](std::int64_t i) { return toFloats(loadLaneWords(input + 2 * i) - zeroPoint) * scale; });
}

[[gnu::flatten]] void requantize(const Requantization& given, const std::byte* input, std::int64_t count,
                                 std::byte* output) {
  const Requantization change = given;
  const Scaler scaler(change.scaling);
  const auto compute = [&](std::int64_t i) {
    const Ints values =
        change.inputBytes == 1 ? loadLaneBytes(input + i) ^ change.inputFlip : loadLaneWords(input + 2 * i);
    return finish(as<Ints>(scaler(values)), change.stage);
  };
  if (change.outputBytes == 1) return fill(output, count, [&](std::int64_t i) { return lowBytes(compute(i)); });
  fill(asWords(output), count, [&](std::int64_t i) { return lowWords(compute(i)); });
}

std::int32_t sumWordRow(const std::byte* input, std::int64_t count) {
  Ints sums{};
  std::int64_t i = 0;
  for (; i + 2 * kLanes <= count; i += 2 * kLanes)
    sums = addWordProducts(sums, load<Ints>(input + 2 * i), splat(0x10001));
  auto lanes = as<Unsigneds>(sums);
  for (; i < count; i += kLanes) lanes += as<Unsigneds>(loadLaneWords(input + 2 * i) & firstLanes(count - i));
  return sumOfLanes(lanes);
}

std::int64_t weighWords(const std::byte* input, std::int64_t count, const std::int16_t* table, std::byte* output) {
  Ints most = splat(INT16_MIN);
  for (std::int64_t i = 0; i < count; i += kLanes) {
    const Ints values = firstLanes(count - i) ? loadLaneWords(input + 2 * i) : most;
    most = values > most ? values : most;
  }
  const auto greatest = static_cast<std::int64_t>(Eigen::internal::predux_max(toFloats(most)));
  std::int64_t sum = 0;
#pragma GCC unroll 4
  for (std::int64_t i = 0; i < count; ++i) {
    const std::int16_t weight = table[greatest - load<std::int16_t>(input + 2 * i)];
    store(output + 2 * i, weight);
    sum += weight;
  }
  return sum;
}

void scaleWords(std::byte* values, std::int64_t count, std::int32_t factor, int shift) {
  fill(asWords(values), count, [=](std::int64_t i) {
    return lowWords(finish((loadLaneWords(values + 2 * i) * factor + (1 << (shift - 1))) >> shift, {0, 0, INT16_MAX}));
  });
}

}  // namespace

[[gnu::flatten]] void rescaleWide(const SumBlock& givenBlock, const WideRescaling& givenRescaling, SumPart part) {
  const SumBlock block = givenBlock;
  const WideRescaling rescaling = givenRescaling;
  for (std::int64_t channel = 0; channel < block.channels; channel += kLanes) {
    const auto shifts = load<Ints>(rescaling.shifts + block.firstChannel + channel);
    if (rescaling.mantissas) {
      const Rescaler<Rounding::General> rescaler(load<Ints>(rescaling.mantissas + block.firstChannel + channel),
                                                 shifts);
      addPart(block, rescaling, part, channel, [&](WideLanes totals) { return rescaler(totals.lowHalves()); });
      continue;
    }
    const auto bits = WideLanes::join(as<Longs>(shifts), Longs{});
    addPart(block, rescaling, part, channel, [&](WideLanes totals) {
      return WideLanes{as<Longs>(as<SignedLongs>(totals.even) >> as<SignedLongs>(bits.even)),
                       as<Longs>(as<SignedLongs>(totals.odd) >> as<SignedLongs>(bits.odd))}
          .lowHalves();
    });
  }
}

void addWords(Microkernels& table) {
  table.splitWords = splitWords;
  table.rescaleWide = rescaleWide;
  table.binaryWords = binaryWords;
  table.lookUpWords = lookUpWords;
  table.quantizeWords = quantizeWords;
  table.dequantizeWords = dequantizeWords;
  table.requantize = requantize;
  table.sumWordRow = sumWordRow;
  table.weighWords = weighWords;
  table.scaleWords = scaleWords;
}

}  // namespace passlens::runtime::cpu::simd
