// Elementwise functions of two operands, which broadcast.
#include <bit>
#include <cmath>
#include <complex>

#include "core/support/Error.h"
#include "core/tensor/TensorValues.h"
#include "runtime/backends/reference/numeric/Elements.h"
#include "runtime/backends/reference/numeric/FixedPointFunctions.h"
#include "runtime/backends/reference/numeric/NumericKernels.h"
#include "runtime/quantization/Parameters.h"
#include "runtime/quantization/SquaredDifference.h"

namespace passlens::runtime::reference::numeric {
namespace {

using enum OpKind;
using Integer = std::int64_t;

template <class T>
using Operation = std::function<T(T, T)>;

template <class Visit>
void forEachPair(const OpCall& call, Visit visit) {
  forEachBroadcast(call.output().shape, operandShape(call, 0), operandShape(call, 1), visit);
}

template <class T>
void combine(const OpCall& call, const Operation<T>& operation) {
  const Values<T> lhs = readStored<T>(call.input(0));
  const Values<T> rhs = readStored<T>(call.input(1));
  writeStored<T>(call.output(), [&](std::span<T> y) {
    forEachPair(call, [&](Integer at, Integer a, Integer b) { y[at] = operation(lhs[a], rhs[b]); });
  });
}

/// The operator that computes the same under another name.
OpKind plainKind(OpKind kind) {
  // clang-format off
  switch (kind) {
    case BiasAdd: case StablehloAdd: return Add;
    case StablehloMultiply: return Mul;
    case StablehloMaximum: return Maximum;
    case StablehloMinimum: return Minimum;
    case LogicalAnd: return StablehloAnd;
    default: return kind;
  }
  // clang-format on
}

/// The remainder that has the divisor's sign, from the one that has the dividend's.
template <class T>
T flooredRemainder(T remainder, T divisor) {
  return remainder != 0 && (remainder < 0) != (divisor < 0) ? remainder + divisor : remainder;
}

template <class T>
Operation<T> floatOperation(OpKind kind, Activation activation) {
  // Only the builtin operators saturate, and only floats of their own width.
  const bool clamps =
      activation != Activation::None || (plainKind(kind) == kind && std::is_same_v<T, float>) || kind == BiasAdd;
  const Clamp<float> bounds = clamps ? floatClamp(activation) : Clamp<float>{-INFINITY, INFINITY};
  const Clamp<T> clamp{bounds.min, bounds.max};
  // clang-format off
  switch (plainKind(kind)) {
    case Add: return [clamp](T a, T b) { return clamp(a + b); };
    case Sub: return [clamp](T a, T b) { return clamp(a - b); };
    case Mul: return [clamp](T a, T b) { return clamp(a * b); };
    case Div: return [clamp](T a, T b) { return clamp(a / b); };
    case Atan2: return [](T a, T b) { return std::atan2(a, b); };
    case FloorDiv: return [](T a, T b) { return static_cast<T>(std::floor(double{a} / b)); };
    case FloorMod: return [](T a, T b) { return flooredRemainder(std::fmod(a, b), b); };
    case Maximum: return [](T a, T b) { return a > b ? a : b; };
    case Minimum: return [](T a, T b) { return a < b ? a : b; };
    case Pow: return [](T a, T b) { return std::pow(a, b); };
    case PReLU: return [](T a, T b) { return a >= 0 ? a : a * b; };
    default: return [](T a, T b) { return (a - b) * (a - b); };
  }
  // clang-format on
}

void floatArithmetic(const OpCall& call) {
  if (call.output().type == ElementType::Float64)
    return combine(call, floatOperation<double>(call.kind, call.activation));
  combine(call, floatOperation<float>(call.kind, call.activation));
}

/// For quantised operators that have no integer formula.
void realArithmetic(const OpCall& call) {
  const Values<float> lhs = readReals(call.input(0));
  const Values<float> rhs = readReals(call.input(1));
  const Operation<float> operation = floatOperation<float>(call.kind, call.activation);
  writeReals(call.output(), [&](std::span<float> y) {
    forEachPair(call, [&](Integer at, Integer a, Integer b) { y[at] = operation(lhs[a], rhs[b]); });
  });
}

Integer quotientOf(Integer a, Integer b) {
  require(b != 0, "division by zero");
  return b == -1 ? productOf(a, b) : a / b;
}

Integer remainderOf(Integer a, Integer b) { return differenceOf(a, productOf(quotientOf(a, b), b)); }

Integer flooredQuotient(Integer a, Integer b) {
  const Integer remainder = remainderOf(a, b);
  return quotientOf(a, b) - (flooredRemainder(remainder, b) != remainder);
}

Integer powerOf(Integer base, Integer exponent) {
  require(exponent >= 0, "an integer cannot be raised to the negative power {}", exponent);
  Integer power = 1;
  for (; exponent != 0; exponent /= 2, base = productOf(base, base)) {
    if (exponent % 2 != 0) power = productOf(power, base);
  }
  return power;
}

/// Flipping this bit gives stored integers their true order, which u64 loses when it is read as signed.
Integer orderBit(const TensorSpec& tensor) { return tensor.type == ElementType::UInt64 ? INT64_MIN : 0; }

Operation<Integer> integerOperation(const OpCall& call) {
  using T = Integer;
  const T bits = bitsOf(call.output().type);
  const T flip = orderBit(call.output());
  // clang-format off
  switch (plainKind(call.kind)) {
    case Add: return sumOf<T>;
    case Sub: return differenceOf<T>;
    case Mul: return productOf<T>;
    case Div: return quotientOf;
    case FloorDiv: return flooredQuotient;
    case FloorMod: return [](T a, T b) { return flooredRemainder(remainderOf(a, b), b); };
    case Maximum: return [flip](T a, T b) { return std::max(a ^ flip, b ^ flip) ^ flip; };
    case Minimum: return [flip](T a, T b) { return std::min(a ^ flip, b ^ flip) ^ flip; };
    case Pow: return powerOf;
    case BitwiseXor: return std::bit_xor<T>();
    case LogicalOr: return std::bit_or<T>();
    case StablehloAnd: return std::bit_and<T>();
    case RightShift: return [bits](T a, T b) { return a >> std::clamp<T>(b, 0, bits - 1); };
    case StablehloShiftLeft: return [bits](T a, T b) { return b < 0 || b >= bits ? 0 : a << b; };
    default: return [](T a, T b) { return productOf(differenceOf(a, b), differenceOf(a, b)); };
  }
  // clang-format on
}

void integerArithmetic(const OpCall& call) {
  const Operation<Integer> operation = integerOperation(call);
  if (call.activation == Activation::None) return combine(call, operation);
  // The result wraps to its type before it is clamped.
  const int spare = 64 - bitsOf(call.output().type);
  const bool isSigned = rangeOf(call.output().type).min < 0;
  const Clamp<float> bounds = floatClamp(call.activation);
  const Clamp<Integer> clamp{static_cast<Integer>(bounds.min),
                             call.activation == Activation::ReLU ? INT64_MAX : static_cast<Integer>(bounds.max)};
  combine<Integer>(call, [&](Integer a, Integer b) {
    const Integer high = operation(a, b) << spare;
    return clamp(isSigned ? high >> spare : static_cast<Integer>(static_cast<std::uint64_t>(high) >> spare));
  });
}

void complexProduct(const OpCall& call) {
  using Complex = std::complex<float>;
  forEachPair(call, [&](Integer at, Integer a, Integer b) {
    call.output().data<Complex>()[at] = call.input(0).data<Complex>()[a] * call.input(1).data<Complex>()[b];
  });
}

template <class T>
void addAll(const OpCall& call) {
  writeStored<T>(call.output(), [&](std::span<T> y) {
    std::ranges::fill(y, 0);
    for (const TensorRef& input : call.inputs) {
      std::transform(y.begin(), y.end(), readStored<T>(input).begin(), y.begin(), sumOf<T>);
    }
  });
}

void quantizedAdd(const OpCall& call) {
  const AddParameters add = addParameters(call);
  const int sign = call.kind == Sub ? -1 : 1;
  combine<Integer>(call, [&](Integer a, Integer b) {
    return add.output(rescale(add.lhs(a) + sign * Integer{add.rhs(b)}, add.multiplier));
  });
}

/// `operation` takes and gives values less their zero points.
void combineCentred(const OpCall& call, const Operation<Integer>& operation) {
  const Integer lhsZeroPoint = checkedZeroPoint(call.input(0));
  const Integer rhsZeroPoint = checkedZeroPoint(call.input(1));
  const OutputStage output = outputStage(call.output(), call.activation);
  combine<Integer>(call, [&](Integer a, Integer b) { return output(operation(a - lhsZeroPoint, b - rhsZeroPoint)); });
}

void quantizedMul(const OpCall& call) {
  combineCentred(call,
                 [factor = mulParameters(call).multiplier](Integer a, Integer b) { return rescale(a * b, factor); });
}

bool narrowsInt16(const OpCall& call) {
  return maps<holdsQuantizedInt16, holdsQuantizedBytes>(call) && holdsQuantizedInt16(call.input(1));
}

/// The product of an old LSTM cell, which takes all three tensors to span [-1, 1) whatever their scales.
void narrowingMul(const OpCall& call) {
  combineCentred(call, [](Integer a, Integer b) { return roundingShift((a * b + (1 << 14)) >> 15, 8); });
}

void quantizedDiv(const OpCall& call) {
  const Multiplier factor = splitMultiplier(call.input(0).scale() / (call.input(1).scale() * call.output().scale()));
  combineCentred(call, [&](Integer a, Integer b) -> Integer {
    if (b == 0) return a == 0 ? 0 : a > 0 ? INT32_MAX : INT32_MIN;
    const std::int32_t dividend = b < 0 ? -a : a;
    const Multiplier inverse = fixedReciprocal(std::abs(b));
    const int headroom = std::countl_zero(static_cast<std::uint32_t>(dividend < 0 ? ~dividend : dividend)) - 1;
    return rescale(highProduct(dividend << headroom, inverse.mantissa),
                   {factor.mantissa, std::max(factor.exponent + inverse.exponent - headroom, -62)});
  });
}

void quantizedSquaredDifference(const OpCall& call) {
  const AddParameters square = squaredDifferenceParameters(call);
  combine<Integer>(call, [&](Integer a, Integer b) {
    const Integer difference = Integer{square.lhs(a)} - square.rhs(b);
    return square.output(rescale(productOf(difference, difference), square.multiplier));
  });
}

/// The slopes of an int16 input are int8.
bool takesQuantizedSlopes(const OpCall& call) { return keeps<holdsQuantized>(call) && holdsQuantized(call.input(1)); }

void quantizedPReLU(const OpCall& call) {
  const Multiplier above = splitMultiplier(call.input(0).scale() / call.output().scale());
  const Multiplier below = mulParameters(call).multiplier;
  combineCentred(call, [&](Integer a, Integer b) { return a >= 0 ? rescale(a, above) : rescale(a * b, below); });
}

bool satisfies(OpKind comparison, std::partial_ordering order) {
  // clang-format off
  switch (comparison) {
    case Equal: return std::is_eq(order);
    case NotEqual: return std::is_neq(order);
    case Less: return std::is_lt(order);
    case LessEqual: return std::is_lteq(order);
    case Greater: return std::is_gt(order);
    default: return std::is_gteq(order);
  }
  // clang-format on
}

template <TensorTest Test>
bool compares(const OpCall& call) {
  return maps<Test, holdsBools>(call) && Test(call.input(1)) && call.input(0).type == call.input(1).type;
}

void compareFloats(const OpCall& call) {
  combine<double>(call, [&](double a, double b) { return satisfies(call.kind, a <=> b); });
}

void compareIntegers(const OpCall& call) {
  const Integer flip = orderBit(call.input(0));
  combine<Integer>(call, [&](Integer a, Integer b) { return satisfies(call.kind, (a ^ flip) <=> (b ^ flip)); });
}

void compareQuantized(const OpCall& call) {
  const auto align = [](const TensorSpec& x) {
    return AlignedInput{checkedZeroPoint(x), 8, splitMultiplier(x.scale())};
  };
  const AlignedInput lhs = align(call.input(0));
  const AlignedInput rhs = align(call.input(1));
  combine<Integer>(call, [&](Integer a, Integer b) { return satisfies(call.kind, lhs(a) <=> rhs(b)); });
}

bool holdsStrings(const TensorRef& tensor) { return tensor.type == ElementType::String; }

void compareStrings(const OpCall& call) {
  const std::vector<std::string_view> lhs = unpackStrings(call.input(0).bytes);
  const std::vector<std::string_view> rhs = unpackStrings(call.input(1).bytes);
  require(std::ssize(lhs) == call.input(0).count() && std::ssize(rhs) == call.input(1).count(),
          "the number of strings does not fit the shape");
  forEachPair(call, [&](Integer at, Integer a, Integer b) {
    call.output().data<std::uint8_t>()[at] = satisfies(call.kind, lhs[a] <=> rhs[b]);
  });
}

bool holdsComplex64(const TensorRef& tensor) { return tensor.type == ElementType::Complex64; }

bool addsQuantizedBias(const OpCall& call) { return keeps<holdsQuantized>(call) && call.input(1).isQuantized(); }

}  // namespace

void addBinaryKernels(KernelTable& table) {
  table.add({Add, Sub}, allAre<holdsQuantized>, kernel<quantizedAdd>);
  table.add(Mul, allAre<holdsQuantized>, kernel<quantizedMul>);
  table.add(Mul, narrowsInt16, kernel<narrowingMul>);
  table.add(Mul, allAre<holdsComplex64>, kernel<complexProduct>);
  table.add(Div, allAre<holdsQuantized>, kernel<quantizedDiv>);
  table.add(PReLU, takesQuantizedSlopes, kernel<quantizedPReLU>);
  table.add(SquaredDifference, allAre<holdsQuantized>, kernel<quantizedSquaredDifference>);
  table.add({Atan2, Pow}, allAre<holdsQuantized>, kernel<realArithmetic>);
  table.add(BiasAdd, addsQuantizedBias, kernel<realArithmetic>);

  const auto arithmetic = {Add,
                           BiasAdd,
                           Div,
                           FloorDiv,
                           FloorMod,
                           Maximum,
                           Minimum,
                           Mul,
                           Pow,
                           StablehloAdd,
                           StablehloMaximum,
                           StablehloMinimum,
                           StablehloMultiply,
                           Sub,
                           SquaredDifference};
  table.add(arithmetic, allAre<holdsFloats>, kernel<floatArithmetic>);
  table.add(arithmetic, allAre<holdsIntegers>, kernel<integerArithmetic>);
  table.add({Atan2, PReLU}, allAre<holdsFloats>, kernel<floatArithmetic>);
  table.add({BitwiseXor, RightShift, StablehloAnd, StablehloShiftLeft}, allAre<holdsIntegers>,
            kernel<integerArithmetic>);
  table.add({LogicalAnd, LogicalOr, StablehloAdd, StablehloAnd, StablehloMaximum, StablehloMinimum, StablehloMultiply},
            allAre<holdsBools>, kernel<integerArithmetic>);
  table.add(AddN, allAre<holdsFloats>, kernel<addAll<double>>);
  table.add(AddN, allAre<holdsIntegers>, kernel<addAll<Integer>>);

  const auto comparisons = {Equal, Greater, GreaterEqual, Less, LessEqual, NotEqual};
  table.add(comparisons, compares<holdsQuantizedBytes>, kernel<compareQuantized>);
  table.add(comparisons, compares<holdsFloats>, kernel<compareFloats>);
  table.add(comparisons, compares<holdsNumbers>, kernel<compareIntegers>);
  table.add({Equal, NotEqual}, compares<holdsStrings>, kernel<compareStrings>);
}

}  // namespace passlens::runtime::reference::numeric
