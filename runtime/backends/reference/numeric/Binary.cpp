// Elementwise functions of two operands, which broadcast.
#include <cmath>
#include <complex>

#include "core/support/Error.h"
#include "core/tensor/TensorValues.h"
#include "runtime/backends/reference/LoopParameters.h"
#include "runtime/backends/reference/numeric/Elements.h"
#include "runtime/backends/reference/numeric/Functions.h"
#include "runtime/backends/reference/numeric/NumericKernels.h"
#include "runtime/quantization/Parameters.h"
#include "runtime/quantization/SquaredDifference.h"

namespace passlens::runtime::reference::numeric {
namespace {

using enum OpKind;
using Integer = std::int64_t;

template <class T>
using Operation = std::function<T(T, T)>;

using loops::Operator;

template <class Function, class T, class Result>
void combine(const OpCall& call, const Function& function, const T* lhs, const T* rhs, Result* results) {
  loops::combine(function, broadcastSteps(call.output().shape, operandShape(call, 0), operandShape(call, 1)), lhs, rhs,
                 results);
}

template <class T>
void combine(const OpCall& call, const Operation<T>& operation) {
  const Values<T> lhs = readStored<T>(call.input(0));
  const Values<T> rhs = readStored<T>(call.input(1));
  writeStored<T>(call.output(), [&](std::span<T> y) { combine(call, operation, lhs.data(), rhs.data(), y.data()); });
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
    case Add: return loops::RealArithmetic<Operator::Add, T>{clamp};
    case Sub: return loops::RealArithmetic<Operator::Sub, T>{clamp};
    case Mul: return loops::RealArithmetic<Operator::Mul, T>{clamp};
    case Div: return loops::RealArithmetic<Operator::Div, T>{clamp};
    case Atan2: return [](T a, T b) { return std::atan2(a, b); };
    case FloorDiv: return loops::RealArithmetic<Operator::FloorDiv, T>();
    case FloorMod: return [](T a, T b) { return flooredRemainder(std::fmod(a, b), b); };
    case Maximum: return loops::RealArithmetic<Operator::Maximum, T>();
    case Minimum: return loops::RealArithmetic<Operator::Minimum, T>();
    case Pow: return loops::RealArithmetic<Operator::Pow, T>();
    case PReLU: return loops::RealArithmetic<Operator::PReLU, T>();
    default: return loops::RealArithmetic<Operator::SquaredDifference, T>();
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
  writeReals(call.output(), [&](std::span<float> y) { combine(call, operation, lhs.data(), rhs.data(), y.data()); });
}

template <Operator kOperator>
Integer quotientOf(Integer a, Integer b) {
  require(b != 0, "division by zero");
  return loops::integerArithmetic<kOperator>(a, b);
}

Integer remainderOf(Integer a, Integer b) { return differenceOf(a, productOf(quotientOf<Operator::Div>(a, b), b)); }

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
    case Div: return quotientOf<Operator::Div>;
    case FloorDiv: return quotientOf<Operator::FloorDiv>;
    case FloorMod: return [](T a, T b) { return flooredRemainder(remainderOf(a, b), b); };
    case Maximum: return [flip](T a, T b) { return std::max(a ^ flip, b ^ flip) ^ flip; };
    case Minimum: return [flip](T a, T b) { return std::min(a ^ flip, b ^ flip) ^ flip; };
    case Pow: return powerOf;
    case BitwiseXor: return std::bit_xor<T>();
    case LogicalOr: return std::bit_or<T>();
    case StablehloAnd: return std::bit_and<T>();
    case RightShift: return [bits](T a, T b) { return a >> std::clamp<T>(b, 0, bits - 1); };
    case StablehloShiftLeft: return [bits](T a, T b) { return b < 0 || b >= bits ? 0 : a << b; };
    default: return loops::integerArithmetic<Operator::SquaredDifference>;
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
  combine(call, std::multiplies(), call.input(0).data<Complex>(), call.input(1).data<Complex>(),
          call.output().data<Complex>());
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

template <Operator kOperator>
void alignedArithmetic(const OpCall& call) {
  const auto [lhs, rhs, multiplier, output] =
      kOperator == Operator::SquaredDifference ? squaredDifferenceParameters(call) : addParameters(call);
  combine<Integer>(call, loops::AlignedArithmetic<kOperator>{lhs, rhs, multiplier, output});
}

template <Operator kOperator>
void centredArithmetic(const OpCall& call) {
  combine<Integer>(call, centredArithmeticOf<kOperator>(call));
}

bool narrowsInt16(const OpCall& call) {
  return maps<holdsQuantizedInt16, holdsQuantizedBytes>(call) && holdsQuantizedInt16(call.input(1));
}

/// The product of an old LSTM cell, which takes all three tensors to span [-1, 1) whatever their scales.
void narrowingMul(const OpCall& call) {
  const Integer lhsZeroPoint = checkedZeroPoint(call.input(0));
  const Integer rhsZeroPoint = checkedZeroPoint(call.input(1));
  const OutputStage output = outputStage(call.output(), call.activation);
  combine<Integer>(call, [&](Integer a, Integer b) {
    return output(roundingShift(((a - lhsZeroPoint) * (b - rhsZeroPoint) + (1 << 14)) >> 15, 8));
  });
}

/// The slopes of an int16 input are int8.
bool takesQuantizedSlopes(const OpCall& call) { return keeps<holdsQuantized>(call) && holdsQuantized(call.input(1)); }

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
  const auto compare = [&](std::string_view a, std::string_view b) { return satisfies(call.kind, a <=> b); };
  combine(call, compare, lhs.data(), rhs.data(), call.output().data<std::uint8_t>());
}

bool holdsComplex64(const TensorRef& tensor) { return tensor.type == ElementType::Complex64; }

bool addsQuantizedBias(const OpCall& call) { return keeps<holdsQuantized>(call) && call.input(1).isQuantized(); }

}  // namespace

void addBinaryKernels(KernelTable& table) {
  table.add(Add, allAre<holdsQuantized>, kernel<alignedArithmetic<Operator::Add>>);
  table.add(Sub, allAre<holdsQuantized>, kernel<alignedArithmetic<Operator::Sub>>);
  table.add(Mul, allAre<holdsQuantized>, kernel<centredArithmetic<Operator::Mul>>);
  table.add(Mul, narrowsInt16, kernel<narrowingMul>);
  table.add(Mul, allAre<holdsComplex64>, kernel<complexProduct>);
  table.add(Div, allAre<holdsQuantized>, kernel<centredArithmetic<Operator::Div>>);
  table.add(PReLU, takesQuantizedSlopes, kernel<centredArithmetic<Operator::PReLU>>);
  table.add(SquaredDifference, allAre<holdsQuantized>, kernel<alignedArithmetic<Operator::SquaredDifference>>);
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
