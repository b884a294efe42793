// Loops along rows of consecutive elements: elementwise functions, softmax, reductions and conversions.
#include "runtime/backends/cpu/simd/Exponentials.h"
#include "runtime/backends/cpu/simd/Rescaler.h"

namespace passlens::runtime::cpu::simd {
namespace {

namespace eigen = Eigen::internal;

template <UnaryOp kOp>
PASSLENS_INLINE Floats apply(Floats x, const UnaryFunction& function) {
  using enum UnaryOp;
  if constexpr (kOp == Clamp) return clamp(x, function.bounds);
  if constexpr (kOp == LeakyReLU) return x > 0 ? x : x * function.slope;
  if constexpr (kOp == HardSwish) return x * clamp(x + 3.0F, {0, 6}) * (1.0F / 6);
  if constexpr (kOp == Logistic) return logistic(x);
  if constexpr (kOp == Tanh) return eigen::ptanh(x);
  if constexpr (kOp == GELU) return x * normalDistribution(x);
  if constexpr (kOp == TanhGELU) return x * logistic(x * pmadd(x * x, splat(0.07135481F), splat(1.5957691F)));
  if constexpr (kOp == Exp) return exponential(x);
  if constexpr (kOp == Sqrt) return eigen::psqrt(x);
  if constexpr (kOp == Rsqrt) return 1.0F / eigen::psqrt(x);
  if constexpr (kOp == Abs) return eigen::pabs(x);
  if constexpr (kOp == Neg) return -x;
  if constexpr (kOp == Square) return x * x;
}

void unary(const UnaryFunction& given, const float* input, std::int64_t count, float* output) {
  using enum UnaryOp;
  choose<Clamp, LeakyReLU, HardSwish, Logistic, Tanh, GELU, TanhGELU, Exp, Sqrt, Rsqrt, Abs, Neg, Square>(
      given.op, [=, function = given](auto op) __attribute__((flatten)) {
        fill(output, count, [=](std::int64_t i) { return apply<op>(load(input + i), function); });
      });
}

template <BinaryOp kOp>
PASSLENS_INLINE Floats apply(Floats a, Floats b, Bounds bounds) {
  using enum BinaryOp;
  if constexpr (kOp == Add) return clamp(a + b, bounds);
  if constexpr (kOp == Sub) return clamp(a - b, bounds);
  if constexpr (kOp == Mul) return clamp(a * b, bounds);
  if constexpr (kOp == Div) return clamp(a / b, bounds);
  if constexpr (kOp == Maximum) return a > b ? a : b;
  if constexpr (kOp == Minimum) return a < b ? a : b;
  if constexpr (kOp == SquaredDifference) return (a - b) * (a - b);
  if constexpr (kOp == PReLU) return a >= 0 ? a : a * b;
}

template <BinaryOp kOp>
[[gnu::flatten]] void binaryRows(const BinaryBlock block, Bounds bounds) {
  for (std::int64_t row = 0; row < block.rows; ++row) {
    const auto* lhs = reinterpret_cast<const float*>(block.lhs.data + row * block.lhs.rowStride);
    const auto* rhs = reinterpret_cast<const float*>(block.rhs.data + row * block.rhs.rowStride);
    float* output = reinterpret_cast<float*>(block.output) + row * block.columns;
    if (block.rhs.repeats) {
      fill(output, block.columns,
           [&, b = splat(*rhs)](std::int64_t i) { return apply<kOp>(load(lhs + i), b, bounds); });
    } else if (block.lhs.repeats) {
      fill(output, block.columns,
           [&, a = splat(*lhs)](std::int64_t i) { return apply<kOp>(a, load(rhs + i), bounds); });
    } else {
      fill(output, block.columns, [&](std::int64_t i) { return apply<kOp>(load(lhs + i), load(rhs + i), bounds); });
    }
  }
}

void binary(BinaryOp op, const BinaryBlock& block, Bounds bounds) {
  using enum BinaryOp;
  choose<Add, Sub, Mul, Div, Maximum, Minimum, SquaredDifference, PReLU>(
      op, [&](auto chosen) { binaryRows<chosen>(block, bounds); });
}

template <Rounding kRounding, BinaryOp kOp>
[[gnu::flatten]] void binaryByteRows(const ByteArithmetic arithmetic, const BinaryBlock block,
                                     const Rescaling& rescaling) {
  const Rescaler<Rounding::Shrinking> align(splat(arithmetic.rhsMantissa), splat(arithmetic.rhsExponent));
  const Rescaler<kRounding> rescaler(splat(*rescaling.mantissas), splat(*rescaling.exponents));
  const Narrower narrow(rescaling);
  for (std::int64_t row = 0; row < block.rows; ++row) {
    // An operand that repeats is read from a vector of its copies.
    Bytes copies[2];
    const auto start = [&](const BinaryOperand& operand, Bytes& room) {
      const std::byte* values = operand.data + row * operand.rowStride;
      if (operand.repeats) room = Bytes{} + load<std::uint8_t>(values);
      return operand.repeats ? reinterpret_cast<const std::byte*>(&room) : values;
    };
    const std::byte* lhs = start(block.lhs, copies[0]);
    const std::byte* rhs = start(block.rhs, copies[1]);
    for (std::int64_t i = 0; i < block.columns; i += kVectorBytes) {
      // As a whole, since the later quarters may start beyond the row.
      const Bytes operands[] = {load<Bytes>(lhs), load<Bytes>(rhs)};
      const Bytes results = narrow([&](int quarter) {
        const auto* lanes = reinterpret_cast<const std::byte*>(operands) + quarter * kLanes;
        const Ints a = loadCentred(lanes, arithmetic.lhs);
        const Ints b = loadCentred(lanes + kVectorBytes, arithmetic.rhs);
        if constexpr (kOp == BinaryOp::Mul) return rescaler(a * b);
        const Ints aligned = align(b * arithmetic.rhsFactor);
        return rescaler(a * arithmetic.lhsFactor + (kOp == BinaryOp::Sub ? -aligned : aligned));
      });
      storeUpTo(block.output + row * block.columns + i, results, block.columns - i);
      lhs += block.lhs.repeats ? 0 : kVectorBytes;
      rhs += block.rhs.repeats ? 0 : kVectorBytes;
    }
  }
}

void binaryBytes(const ByteArithmetic& arithmetic, const BinaryBlock& block, const Rescaling& rescaling) {
  chooseRounding(rescaling, [&](auto rounding) {
    constexpr Rounding kRounding = rounding;
    choose<BinaryOp::Add, BinaryOp::Sub, BinaryOp::Mul>(
        arithmetic.op, [&](auto op) { binaryByteRows<kRounding, op>(arithmetic, block, rescaling); });
  });
}

/// Folds a row's vectors, the last one filled up with the neutral value.
template <class Fold>
PASSLENS_INLINE Floats foldRow(const float* input, std::int64_t count, float neutral, Fold fold) {
  Floats even = splat(neutral);
  Floats odd = even;
  std::int64_t i = 0;
  for (; i + 2 * kLanes <= count; i += 2 * kLanes) {
    even = fold(even, load(input + i));
    odd = fold(odd, load(input + i + kLanes));
  }
  for (; i < count; i += kLanes) even = fold(even, firstLanes(count - i) ? load(input + i) : splat(neutral));
  return fold(even, odd);
}

PASSLENS_INLINE float rowMax(const float* input, std::int64_t count, float least) {
  return eigen::predux_max(foldRow(input, count, least, [](Floats a, Floats b) { return greater(a, b); }));
}

void reduceRows(Reduction reduction, const float* input, std::int64_t rows, std::int64_t columns, float divisor,
                float* output) {
  const auto add = [](Floats a, Floats b) { return a + b; };
  for (std::int64_t row = 0; row < rows; ++row, input += columns) {
    output[row] = reduction == Reduction::Max ? rowMax(input, columns, std::numeric_limits<float>::lowest())
                                              : eigen::predux(foldRow(input, columns, 0, add)) / divisor;
  }
}

/// Each step of a row waits for the one before, so a few rows take each step together.
template <bool kHasBeta>
[[gnu::flatten]] void softmaxRows(const float* input, std::int64_t rows, std::int64_t columns, std::int64_t pitch,
                                  float beta, float* output) {
  constexpr std::int64_t kMostTogether = 8;
  constexpr std::int64_t kNearFloats = 2560;
  const std::int64_t together = std::clamp<std::int64_t>(kNearFloats / columns, 1, kMostTogether);
  const std::int64_t whole = columns / kLanes * kLanes;
  for (; rows > 0; rows -= together, input += together * pitch, output += together * pitch) {
    const std::int64_t count = std::min(rows, together);
    float greatest[kMostTogether];
    Floats sums[kMostTogether];
    // A partial vector waits here, since what follows its row in the output is not ours to read.
    Floats lasts[kMostTogether];
    for (std::int64_t row = 0; row < count; ++row) greatest[row] = rowMax(input + row * pitch, columns, -INFINITY);
    for (std::int64_t row = 0; row < count; ++row) {
      const auto exponent = [=, from = input + row * pitch, most = splat(greatest[row])](std::int64_t i) {
        return kHasBeta ? (load(from + i) - most) * beta : load(from + i) - most;
      };
      Floats sum{};
      if (whole < columns) sum = decay(firstLanes(columns - whole) ? exponent(whole) : splat(-INFINITY));
      lasts[row] = sum;
      for (std::int64_t i = 0; i < whole; i += kLanes) {
        const Floats weights = decay(exponent(i));
        store(output + row * pitch + i, weights);
        sum += weights;
      }
      sums[row] = sum;
    }
    float shares[kMostTogether];
    for (std::int64_t row = 0; row < count; ++row) shares[row] = 1 / eigen::predux(sums[row]);
    for (std::int64_t row = 0; row < count; ++row) {
      float* weights = output + row * pitch;
      const Floats share = splat(shares[row]);
      for (std::int64_t i = 0; i < whole; i += kLanes) store(weights + i, load(weights + i) * share);
      if (whole < columns) storeUpTo(weights + whole, lasts[row] * share, 4 * (columns % kLanes));
    }
  }
}

void softmax(const float* input, std::int64_t rows, std::int64_t columns, std::int64_t pitch, float beta,
             float* output) {
  (beta == 1 ? softmaxRows<false> : softmaxRows<true>)(input, rows, columns, pitch, beta, output);
}

/// The greatest of rank(index) * kMostSearched - index, as its index. Floats hold such keys exactly.
template <class Rank>
PASSLENS_INLINE std::int64_t firstOfHighestRank(std::int64_t count, Rank rank) {
  Floats best{};
  for (std::int32_t i = 0; i < count; i += kLanes) {
    best = pmax(best,
                toFloats((rank(i) * kMostSearched + (kMostSearched - 1 - i) - laneIndices()) & firstLanes(count - i)));
  }
  return ~static_cast<std::int32_t>(eigen::predux_max(best)) & (kMostSearched - 1);
}

std::int64_t findGreatestFloat(const float* input, std::int64_t count) {
  const float most = rowMax(input, count, input[0]);
  return firstOfHighestRank(count, [&](std::int32_t i) { return (load(input + i) == most) & 1; });
}

std::int64_t findGreatestByte(const std::byte* input, std::int64_t count, std::uint8_t flip) {
  return firstOfHighestRank(count, [&](std::int32_t i) { return loadLaneBytes(input + i) ^ flip; });
}

Bounds range(const float* input, std::int64_t count) {
  Floats least[2] = {};
  Floats most[2] = {};
  const auto take = [&](int side, Floats values) {
    least[side] = lesser(least[side], values);
    most[side] = greater(most[side], values);
  };
  std::int64_t i = 0;
  for (; i + 2 * kLanes <= count; i += 2 * kLanes) {
    take(0, load(input + i));
    take(1, load(input + i + kLanes));
  }
  for (; i < count; i += kLanes) take(0, firstLanes(count - i) ? load(input + i) : Floats{});
  return {eigen::predux_min(lesser(least[0], least[1])), eigen::predux_max(greater(most[0], most[1]))};
}

void quantize(const float* input, std::int64_t count, float scale, ByteCoding coding, std::byte* output) {
  const Bounds steps{static_cast<float>(-coding.zeroPoint), static_cast<float>(255 - coding.zeroPoint)};
  fill(output, count, [=](std::int64_t i) {
    return lowBytes(roundWithin(load(input + i) / scale, steps) + (coding.zeroPoint - coding.flip));
  });
}

[[gnu::flatten]] void quantizeHybrid(const float* input, std::int64_t count, float factor, ByteCoding coding, int least,
                                     std::byte* output) {
  const Bounds steps{static_cast<float>(least - coding.zeroPoint), static_cast<float>(255 - coding.zeroPoint)};
  const auto stepsAt = [=](std::int64_t i) { return roundWithin(load(input + i) * factor, steps); };
  const Shorts zeroPoint = Shorts{} + static_cast<std::int16_t>(coding.zeroPoint);
  std::int64_t done = 0;
  for (; done + kVectorBytes <= count; done += kVectorBytes) {
    store(output + done, narrowFour(stepsAt(done), stepsAt(done + kLanes), stepsAt(done + 2 * kLanes),
                                    stepsAt(done + 3 * kLanes), zeroPoint) ^
                             coding.flip);
  }
  fill(output + done, count - done,
       [=](std::int64_t i) { return lowBytes(stepsAt(done + i) + (coding.zeroPoint - coding.flip)); });
}

void dequantize(const std::byte* input, std::int64_t count, float scale, ByteCoding coding, float* output) {
  fill(output, count, [=](std::int64_t i) { return toFloats(loadCentred(input + i, coding)) * scale; });
}

void lookUp(const std::byte* input, std::int64_t count, const std::byte* table, std::byte* output) {
#ifdef PASSLENS_BYTE_TABLES
  for (std::int64_t i = 0; i < count; i += kVectorBytes)
    storeUpTo(output + i, lookUpBytes(table, load<Bytes>(input + i)), count - i);
#else
#pragma GCC unroll 8
  for (std::int64_t i = 0; i < count; ++i) output[i] = table[std::to_integer<std::uint8_t>(input[i])];
#endif
}

std::int32_t sumByteRow(const std::byte* input, std::int64_t count, std::uint8_t flip) {
  Unsigneds sums{};
  for (std::int64_t i = 0; i < count; i += kLanes)
    sums += as<Unsigneds>((loadLaneBytes(input + i) ^ flip) & firstLanes(count - i));
  return sumOfLanes(sums);
}

std::int32_t greatestByte(const std::byte* input, std::int64_t count, std::uint8_t flip) {
  const auto larger = [](auto a, auto b) { return a > b ? a : b; };
  Bytes bytes{};
  std::int64_t i = 0;
  for (; i + kVectorBytes <= count; i += kVectorBytes) bytes = larger(bytes, load<Bytes>(input + i) ^ flip);
  bytes = larger(bytes, as<Bytes>(as<Ints>(bytes) >> 16));
  Ints most = as<Ints>(larger(bytes, as<Bytes>(as<Ints>(bytes) >> 8))) & 255;
  for (; i < count; i += kLanes) most = larger(most, (loadLaneBytes(input + i) ^ flip) & firstLanes(count - i));
  return static_cast<std::int32_t>(eigen::predux_max(toFloats(most)));
}

[[gnu::flatten]] WeighedBytes weighBytes(const std::byte* input, std::int64_t count, std::uint8_t flip,
                                         const std::int32_t* table) {
  // So many rounded weights have a sum that fits in 31 bits.
  constexpr std::int64_t kMostSummed = 2048;
  WeighedBytes row{0, greatestByte(input, count, flip)};
  for (std::int64_t first = 0; first < count; first += kMostSummed) {
    Unsigneds sums{};
    for (std::int64_t i = first; i < std::min(first + kMostSummed, count); i += kLanes) {
      const Ints weights = lookUpLanes(table, row.greatest - (loadLaneBytes(input + i) ^ flip)) & firstLanes(count - i);
      sums += (as<Unsigneds>(weights) + 2048) >> 12;
    }
    row.sum += sumOfLanes(sums);
  }
  return row;
}

[[gnu::flatten]] void shareBytes(const std::byte* input, std::int64_t count, std::uint8_t flip,
                                 const std::int32_t* table, std::int32_t greatest, const Rescaling& rescaling,
                                 std::byte* output) {
  const Rescaler<Rounding::Rectified> rescaler(splat(*rescaling.mantissas), splat(*rescaling.exponents));
  const Narrower narrow(rescaling);
  for (std::int64_t i = 0; i < count; i += kVectorBytes) {
    // As a whole, since the later quarters may start beyond the row.
    const Bytes differences = static_cast<std::uint8_t>(greatest) - (load<Bytes>(input + i) ^ flip);
    const Bytes results = narrow([&](int quarter) {
      return rescaler(
          lookUpLanes(table, loadLaneBytes(reinterpret_cast<const std::byte*>(&differences) + quarter * kLanes)));
    });
    storeUpTo(output + i, results, count - i);
  }
}

/// Stores read(source row)(offset) for every vector of every row.
template <class Read>
PASSLENS_INLINE void writeRows(const MatrixCopy copy, Read read) {
  for (std::int64_t row = 0; row < copy.rows; ++row) {
    const auto vectorAt = read(copy.from + row * copy.fromStride);
    std::byte* to = copy.to + row * copy.toStride;
    for (std::int64_t i = 0; i < copy.columns; i += kVectorBytes) storeUpTo(to + i, vectorAt(i), copy.columns - i);
  }
}

void copyRows(const MatrixCopy& copy) {
  writeRows(copy, [](const std::byte* row) { return [row](std::int64_t i) { return load<Bytes>(row + i); }; });
}

void fillRows(std::size_t elementSize, const MatrixCopy& copy) {
  const std::uint64_t mask = ~std::uint64_t{0} >> (64 - 8 * elementSize);
  const std::uint64_t spread = ~std::uint64_t{0} / mask;
  writeRows(copy, [=](const std::byte* row) {
    return [pattern = Longs{} + (load<std::uint64_t>(row) & mask) * spread](std::int64_t) { return pattern; };
  });
}

}  // namespace

void addRows(Microkernels& table) {
  table.copyRows = copyRows;
  table.fillRows = fillRows;
  table.lookUp = lookUp;
  table.unary = unary;
  table.binary = binary;
  table.binaryBytes = binaryBytes;
  table.reduceRows = reduceRows;
  table.softmax = softmax;
  table.sumByteRow = sumByteRow;
  table.weighBytes = weighBytes;
  table.shareBytes = shareBytes;
  table.findGreatestFloat = findGreatestFloat;
  table.findGreatestByte = findGreatestByte;
  table.range = range;
  table.quantize = quantize;
  table.quantizeHybrid = quantizeHybrid;
  table.dequantize = dequantize;
}

}  // namespace passlens::runtime::cpu::simd
