// Functions of one or two operands, element by element.
#include <cstring>
#include <numeric>
#include <utility>

#include "core/ops/shapes/Axes.h"
#include "runtime/BackendRegistry.h"
#include "runtime/Evaluate.h"
#include "runtime/backends/cpu/Quantized.h"
#include "runtime/backends/cpu/Strides.h"
#include "runtime/backends/cpu/Subnormals.h"
#include "runtime/backends/reference/numeric/Elements.h"
#include "runtime/quantization/SquaredDifference.h"

namespace passlens::runtime::cpu {
namespace {

/// Calls visit(memory, Block) for parts of the walk, which covers the output. To a fused group each element is a row.
template <class Visit>
Routine walking(std::string description, const OpCall& call, Machine machine, const std::vector<Axis>& axes,
                double cyclesPerElement, Visit visit) {
  const auto run = [=](const Memory& memory) {
    forEachBlock(machine.pool, axes, cyclesPerElement, [&](const Block& block) { visit(memory, block); });
  };
  const auto runRows = [=](const Memory& memory, RowRange rows) {
    forEachBlockWithin(axes, rows.first, rows.end, [&](const Block& block) { visit(memory, block); });
  };
  const std::int64_t count = call.output().count();
  return {std::move(description), run, 0, RowWork{count, kRowChunk, cyclesPerElement * count, runRows}};
}

/// Calls map(memory, first, count) for parts of the output.
template <class Map>
Routine mapping(std::string description, const OpCall& call, Machine machine, double cyclesPerElement, const Map& map) {
  return walking(std::move(description), call, machine, {Axis{}, Axis{call.output().count()}}, cyclesPerElement,
                 [=](const Memory& memory, const Block& block) { map(memory, block.firstElement, block.columns); });
}

/// Each value of an 8-bit or 16-bit type, in the order of their bits.
Bytes everyValue(ElementType type) {
  const auto counted = []<class Bits>(Bits last) {
    std::vector<Bits> values(last + 1);
    std::iota(values.begin(), values.end(), 0);
    return Bytes::copyOf(std::span<const Bits>(values));
  };
  static const Bytes kBytes = counted(std::uint8_t{UINT8_MAX});
  static const Bytes kWords = counted(std::uint16_t{UINT16_MAX});
  return bytesOf(type) == 1 ? kBytes : kWords;
}

/// The call with a row of these values in place of one operand.
OpCall withValues(OpCall call, std::size_t slot, const Bytes& values) {
  const TensorRef& operand = call.input(slot);
  const auto count = static_cast<std::int64_t>(values.size() / bytesOf(operand.type));
  call.inputs[slot] = TensorRef::constantOf({{operand.type, {count}, operand.quantization}, values});
  return call;
}

Bytes referenceResults(const OpCall& call) { return evaluate(call, *makeBackend(referenceBackend())).front().data; }

Bytes resultsForEveryValue(const OpCall& call, std::size_t slot) {
  return referenceResults(withValues(call, slot, everyValue(call.input(slot).type)));
}

Routine lookingUp(const OpCall& call, std::size_t slot, Machine machine, const Bytes& table) {
  const std::size_t size = bytesOf(call.output().type);
  return mapping(size == 1 ? "table of 256" : "table of 65536", call, machine, 1,
                 [=, lookUp = size == 1 ? machine.simd.lookUp : machine.simd.lookUpWords](
                     const Memory& memory, std::int64_t first, std::int64_t count) {
                   lookUp(memory.input(slot) + size * first, count, table.data(), memory.output + size * first);
                 });
}

/// Any function of one 8-bit or 16-bit operand is a table of what the reference kernel makes of its values.
Routine tabulated(const OpCall& call, std::size_t slot, Machine machine) {
  return lookingUp(call, slot, machine, machine.isTrial ? Bytes() : resultsForEveryValue(call, slot));
}

std::optional<UnaryFunction> floatFunction(const OpCall& call) {
  // clang-format off
  switch (call.kind) {
    case OpKind::ReLU: case OpKind::ReLU0To1: case OpKind::ReLU6: case OpKind::ReLUN1To1:
      return UnaryFunction{UnaryOp::Clamp, {reluBounds(call.kind).min, reluBounds(call.kind).max}};
    case OpKind::LeakyReLU: return UnaryFunction{UnaryOp::LeakyReLU, {}, call.attributes.real("alpha")};
    case OpKind::HardSwish: return UnaryFunction{UnaryOp::HardSwish};
    case OpKind::Logistic: return UnaryFunction{UnaryOp::Logistic};
    case OpKind::Tanh: return UnaryFunction{UnaryOp::Tanh};
    case OpKind::GELU: return UnaryFunction{call.attributes.flag("approximate") ? UnaryOp::TanhGELU : UnaryOp::GELU};
    case OpKind::Exp: return UnaryFunction{UnaryOp::Exp};
    case OpKind::Sqrt: return UnaryFunction{UnaryOp::Sqrt};
    case OpKind::Rsqrt: return UnaryFunction{UnaryOp::Rsqrt};
    case OpKind::Abs: return UnaryFunction{UnaryOp::Abs};
    case OpKind::Neg: return UnaryFunction{UnaryOp::Neg};
    case OpKind::Square: return UnaryFunction{UnaryOp::Square};
    default: return std::nullopt;
  }
  // clang-format on
}

/// How a Cast, Dequantize or Requantize reads bytes as floats.
std::optional<std::pair<float, ByteCoding>> decodingOf(const OpCall& call) {
  const TensorRef& input = call.input(0);
  if (call.kind == OpKind::Cast) return std::pair(1.0F, codingOf({input.type}));
  if (!isQuantizedByte(input)) return std::nullopt;
  return std::pair(input.scale(), codingOf(input));
}

BinaryOp binaryOpOf(OpKind kind) {
  // clang-format off
  switch (kind) {
    case OpKind::Sub: return BinaryOp::Sub;
    case OpKind::Mul: return BinaryOp::Mul;
    case OpKind::Div: return BinaryOp::Div;
    case OpKind::Maximum: return BinaryOp::Maximum;
    case OpKind::Minimum: return BinaryOp::Minimum;
    case OpKind::SquaredDifference: return BinaryOp::SquaredDifference;
    case OpKind::PReLU: return BinaryOp::PReLU;
    default: return BinaryOp::Add;
  }
  // clang-format on
}

/// Where a short constant row meets every row of the other operand, repeats it to make rows of whole vectors.
/// Returns the longer row, or nothing if the walk stays as it is.
Bytes lengthenRow(std::vector<Axis>& axes, const TensorRef& operand, std::size_t side) {
  constexpr std::int64_t kLongRow = 1024;
  const std::int64_t size = axes[1].strides[side];
  if (axes.size() != 2 || !operand.constant || operand.count() != axes[1].extent || size == 0 ||
      axes[0].strides[1 - side] != axes[1].extent * size || axes[1].strides[1 - side] != size) {
    return {};
  }
  std::int64_t copies = 1;
  while (axes[0].extent % (2 * copies) == 0 && copies * axes[1].extent * size < kLongRow) copies *= 2;
  std::vector<std::byte> row;
  for (std::int64_t i = 0; i < copies; ++i) row.insert(row.end(), operand.bytes.begin(), operand.bytes.end());
  axes[0].extent /= copies;
  axes[0].strides[1 - side] *= copies;
  axes[1].extent *= copies;
  return Bytes::copyOf(row);
}

/// Calls combine(BinaryBlock) for parts of the output, with the operand in `lhsSlot` on the left.
template <class Combine>
Routine broadcasting(const OpCall& call, Machine machine, std::size_t lhsSlot, double cyclesPerElement,
                     const Combine& combine) {
  const Shape& shape = call.output().shape;
  const auto size = static_cast<std::int64_t>(bytesOf(call.output().type));
  const auto stridesOf = [&](std::size_t slot) {
    return shapes::broadcastStrides(reference::numeric::operandShape(call, slot), shape);
  };
  std::vector<Axis> axes = mergedAxes(shape, stridesOf(lhsSlot), stridesOf(1 - lhsSlot), size);
  const std::array<Bytes, 2> longRows{lengthenRow(axes, call.input(lhsSlot), 0),
                                      lengthenRow(axes, call.input(1 - lhsSlot), 1)};
  const auto visit = [=, down = axes[axes.size() - 2], across = axes.back()](const Memory& memory, const Block& block) {
    const auto operand = [&](std::size_t side) {
      const std::byte* data = longRows[side].empty() ? memory.input(side ^ lhsSlot) : longRows[side].data();
      return BinaryOperand{data + block.offsets[side], down.strides[side], across.strides[side] == 0};
    };
    combine(BinaryBlock{operand(0), operand(1), block.rows, block.columns, memory.output + block.firstElement * size});
  };
  return walking("broadcasting rows", call, machine, axes, cyclesPerElement, visit);
}

/// A short row of bytes leaves much of its last vector empty. Where one computed row meets all the rows of the other
/// operand, as a squeeze-and-excite gate does, some copies of it make rows that are whole vectors.
template <class Combine>
void combineInWholeVectors(BinaryBlock block, const Combine& combine) {
  constexpr std::int64_t kWidestVector = 64;
  constexpr std::int64_t kMostBytes = 2048;
  const bool gatesLeft = block.lhs.rowStride == 0;
  BinaryOperand& gate = gatesLeft ? block.lhs : block.rhs;
  BinaryOperand& other = gatesLeft ? block.rhs : block.lhs;
  const std::int64_t copies = kWidestVector / std::gcd(kWidestVector, block.columns);
  if (gate.rowStride != 0 || gate.repeats || other.repeats || other.rowStride != block.columns || copies == 1 ||
      copies * block.columns > kMostBytes || block.rows < 4 * copies)
    return combine(block);

  const BinaryBlock whole = block;
  std::array<std::byte, kMostBytes> longRow;
  for (std::int64_t i = 0; i < copies; ++i) std::memcpy(&longRow[i * block.columns], gate.data, block.columns);
  gate.data = longRow.data();
  block.rows /= copies;
  other.rowStride = block.columns *= copies;
  combine(block);

  const std::int64_t done = block.rows * block.columns;
  other.data += done;
  block.output += done;
  block.rows = whole.rows % copies;
  other.rowStride = block.columns = whole.columns;
  combine(block);
}

std::optional<Routine> byteArithmetic(const OpCall& call, Machine machine) {
  ByteArithmetic arithmetic{binaryOpOf(call.kind), codingOf(call.input(0)), codingOf(call.input(1))};
  RescalingTable rescaling;
  std::size_t lhsSlot = 0;
  if (call.kind == OpKind::Mul) {
    const MulParameters mul = mulParameters(call);
    rescaling = RescalingTable({&mul.multiplier, 1}, call.output(), mul.output);
  } else if (call.kind == OpKind::Add || call.kind == OpKind::Sub) {
    // The operand with the coarser scale is rescaled by exactly a half, which needs no rounding. It goes first.
    constexpr Multiplier kHalf{1 << 30, 0};
    AddParameters add = addParameters(call);
    int lhsSign = 1;
    if (add.lhs.multiplier != kHalf) {
      lhsSlot = 1;
      std::swap(add.lhs, add.rhs);
      std::swap(arithmetic.lhs, arithmetic.rhs);
      if (std::exchange(arithmetic.op, BinaryOp::Add) == BinaryOp::Sub) lhsSign = -1;
    }
    if (add.rhs.multiplier == kHalf || add.rhs.multiplier.mantissa == 0) {
      add.rhs.multiplier.exponent = -1;
      ++add.rhs.leftShift;
    }
    if (add.lhs.multiplier != kHalf || add.rhs.multiplier.mantissa < 0 || add.rhs.multiplier.exponent >= 0)
      return std::nullopt;
    arithmetic.lhsFactor = lhsSign * (1 << (add.lhs.leftShift - 1));
    arithmetic.rhsFactor = 1 << add.rhs.leftShift;
    arithmetic.rhsMantissa = add.rhs.multiplier.mantissa;
    arithmetic.rhsExponent = add.rhs.multiplier.exponent;
    rescaling = RescalingTable({&add.multiplier, 1}, call.output(), add.output);
  } else {
    return std::nullopt;
  }
  return broadcasting(call, machine, lhsSlot, 1, [=](const BinaryBlock& block) {
    combineInWholeVectors(block,
                          [&](const BinaryBlock& part) { machine.simd.binaryBytes(arithmetic, part, *rescaling); });
  });
}

/// A LogicalAnd or LogicalOr, such as makes an attention mask. It takes eight bools at a time.
Routine logic(const OpCall& call, Machine machine) {
  return broadcasting(call, machine, 0, 0.2, [isAnd = call.kind == OpKind::LogicalAnd](const BinaryBlock& block) {
    for (std::int64_t row = 0; row < block.rows; ++row) {
      for (std::int64_t column = 0; column < block.columns; column += 8) {
        const auto eightOf = [&](const BinaryOperand& operand) {
          std::uint64_t bools = 0;
          std::memcpy(&bools, operand.data + row * operand.rowStride + (operand.repeats ? 0 : column), 8);
          return operand.repeats ? (bools & 0xFF) * 0x0101010101010101 : bools;
        };
        const std::uint64_t results =
            isAnd ? eightOf(block.lhs) & eightOf(block.rhs) : eightOf(block.lhs) | eightOf(block.rhs);
        std::memcpy(block.output + row * block.columns + column, &results,
                    std::min<std::int64_t>(block.columns - column, 8));
      }
    }
  });
}

WordScaling wordScaling(AlignedInput input) {
  return {input.zeroPoint, input.leftShift, input.multiplier.mantissa, input.multiplier.exponent};
}

std::optional<Routine> wordArithmetic(const OpCall& call, Machine machine) {
  WordArithmetic arithmetic{binaryOpOf(call.kind), bytesOf(call.output().type), flipOf(call.output())};
  const auto use = [&](const AddParameters& parameters) {
    arithmetic.lhs = wordScaling(parameters.lhs);
    arithmetic.rhs = wordScaling(parameters.rhs);
    arithmetic.result = wordScaling({.multiplier = parameters.multiplier});
    arithmetic.stage = wordStage(parameters.output);
  };
  if (call.kind == OpKind::Mul) {
    const MulParameters mul = mulParameters(call);
    use({{mul.lhsZeroPoint}, {mul.rhsZeroPoint}, mul.multiplier, mul.output});
  } else if (call.kind == OpKind::Add || call.kind == OpKind::Sub) {
    use(addParameters(call));
  } else if (call.kind == OpKind::SquaredDifference) {
    use(squaredDifferenceParameters(call));
  } else if ((call.kind != OpKind::Maximum && call.kind != OpKind::Minimum) || call.activation != Activation::None) {
    return std::nullopt;
  }
  return broadcasting(call, machine, 0, 1,
                      [=](const BinaryBlock& block) { machine.simd.binaryWords(arithmetic, block); });
}

/// A Quantize, Dequantize or Requantize with int16 values on either side.
std::optional<Routine> wordConversion(const OpCall& call, Machine machine) {
  const TensorRef& input = call.input(0);
  const TensorRef& output = call.output();
  const auto converting = [&](auto convert) { return mapping("elementwise", call, machine, 0.5, convert); };
  if (isFloat32(output)) {
    return converting([=, scale = input.scale(), zeroPoint = checkedZeroPoint(input)](
                          const Memory& memory, std::int64_t first, std::int64_t count) {
      machine.simd.dequantizeWords(memory.input() + 2 * first, count, scale, zeroPoint, memory.floatOutput() + first);
    });
  }
  if (isFloat32(input)) {
    return converting([=, scale = output.scale(), zeroPoint = checkedZeroPoint(output)](
                          const Memory& memory, std::int64_t first, std::int64_t count) {
      machine.simd.quantizeWords(memory.input<float>() + first, count, scale, zeroPoint, memory.output + 2 * first);
    });
  }
  const auto isNarrow = [](const TensorRef& tensor) { return isQuantizedByte(tensor) || isQuantizedWord(tensor); };
  if (!isNarrow(input) || !isNarrow(output)) return std::nullopt;
  const Requantization change{bytesOf(input.type), bytesOf(output.type), flipOf(input),
                              wordScaling({codingOf(input).zeroPoint, 0, requantizeMultiplier(input, output)}),
                              wordStage(outputStage(output))};
  return converting([=](const Memory& memory, std::int64_t first, std::int64_t count) {
    machine.simd.requantize(change, memory.input() + first * change.inputBytes, count,
                            memory.output + first * change.outputBytes);
  });
}

}  // namespace

std::optional<Routine> tuneUnary(const OpCall& call, Machine machine) {
  const TensorRef& input = call.input(0);
  const TensorRef& output = call.output();
  if ((isQuantizedByte(input) && isQuantizedByte(output)) || (isQuantizedWord(input) && isQuantizedWord(output)))
    return tabulated(call, 0, machine);
  const std::optional<UnaryFunction> function = floatFunction(call);
  if (!isFloat32(input) || !isFloat32(output) || !function) return std::nullopt;
  const double cycles = function->op == UnaryOp::Clamp ? 0.25 : 1;
  return mapping("elementwise", call, machine, cycles,
                 [=](const Memory& memory, std::int64_t first, std::int64_t count) {
                   machine.simd.unary(*function, memory.input<float>() + first, count, memory.floatOutput() + first);
                 });
}

std::optional<Routine> tuneConversion(const OpCall& call, Machine machine) {
  const TensorRef& input = call.input(0);
  const TensorRef& output = call.output();
  if (call.kind != OpKind::Cast && (isQuantizedWord(input) || isQuantizedWord(output)))
    return wordConversion(call, machine);
  if (isByte(input) && isFloat32(output)) {
    const auto decoding = decodingOf(call);
    if (!decoding) return std::nullopt;
    return mapping("elementwise", call, machine, 0.25,
                   [=](const Memory& memory, std::int64_t first, std::int64_t count) {
                     machine.simd.dequantize(memory.input() + first, count, decoding->first, decoding->second,
                                             memory.floatOutput() + first);
                   });
  }
  if (call.kind == OpKind::Cast || !isQuantizedByte(output)) return std::nullopt;
  if (!isFloat32(input)) return tuneUnary(call, machine);
  return mapping("elementwise", call, machine, 1,
                 [=, scale = output.scale(), coding = codingOf(output)](const Memory& memory, std::int64_t first,
                                                                        std::int64_t count) {
                   machine.simd.quantize(memory.input<float>() + first, count, scale, coding, memory.output + first);
                 });
}

std::function<void(const BinaryBlock&)> floatArithmetic(const OpCall& call, const Microkernels& simd) {
  return
      [binary = simd.binary, op = binaryOpOf(call.kind), bounds = boundsOf(call.activation)](const BinaryBlock& block) {
        // A sum is the same here as in the store of a product.
        std::optional<FlushSubnormals> flushing;
        if (op == BinaryOp::Add) flushing.emplace();
        binary(op, block, bounds);
      };
}

std::optional<Routine> tuneBinary(const OpCall& call, Machine machine) {
  const auto allAre = [&](auto test) { return test(call.input(0)) && test(call.input(1)) && test(call.output()); };
  if (call.kind == OpKind::LogicalAnd || call.kind == OpKind::LogicalOr) {
    const auto isBool = [](const TensorRef& tensor) { return tensor.type == ElementType::Bool; };
    return allAre(isBool) ? std::optional(logic(call, machine)) : std::nullopt;
  }
  if (allAre(isFloat32)) return broadcasting(call, machine, 0, 0.3, floatArithmetic(call, machine.simd));
  if (allAre(isQuantizedWord)) return wordArithmetic(call, machine);
  if (!allAre(isQuantizedByte) || call.kind == OpKind::BiasAdd) return std::nullopt;
  for (std::size_t slot = 0; slot < 2; ++slot) {
    if (const TensorRef& other = call.input(1 - slot); other.constant && other.count() == 1)
      return tabulated(call, slot, machine);
  }
  const bool isLinear = call.kind == OpKind::Add || call.kind == OpKind::Sub || call.kind == OpKind::Mul;
  return isLinear ? byteArithmetic(call, machine) : wordArithmetic(call, machine);
}

std::optional<Routine> tuneAsOneTable(const OpCall& first, const OpCall& second, std::size_t slot, Machine machine) {
  const TensorRef& input = first.input(0);
  const auto isAlike = [&](const TensorRef& tensor) {
    return (isQuantizedByte(tensor) || isQuantizedWord(tensor)) && tensor.type == input.type &&
           tensor.count() == input.count();
  };
  if (!isAlike(input) || !isAlike(first.output()) || !isAlike(second.output()) ||
      !std::ranges::all_of(second.inputs, isAlike))
    return std::nullopt;
  const Bytes table = machine.isTrial
                          ? Bytes()
                          : resultsForEveryValue(withValues(second, slot, resultsForEveryValue(first, 0)), 1 - slot);
  return lookingUp(second, 0, machine, table);
}

}  // namespace passlens::runtime::cpu
