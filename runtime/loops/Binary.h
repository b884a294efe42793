// Functions of two elements, and the loop that applies them with broadcasting.
#pragma once

#include <cmath>

#include "runtime/loops/Reciprocals.h"
#include "runtime/loops/Walk.h"

namespace passlens::loops {

/// The output may lie where an operand of its own shape and type does.
template <class Function, class Lhs, class Rhs, class Output>
void combine(const Function& function, Walk walk, const Lhs* lhs, const Rhs* rhs, Output* output) {
  forEachElement(walk, [&](Index a, Index b) { *output++ = static_cast<Output>(function(lhs[a], rhs[b])); });
}

enum class Operator { Add, Sub, Mul, Div, FloorDiv, Maximum, Minimum, Pow, PReLU, SquaredDifference };

/// The clamp applies to the first four operators.
template <Operator kOperator, class T = float>
struct RealArithmetic {
  Clamp<T> clamp;

  T operator()(T a, T b) const {
    if constexpr (kOperator == Operator::Add) return clamp(a + b);
    if constexpr (kOperator == Operator::Sub) return clamp(a - b);
    if constexpr (kOperator == Operator::Mul) return clamp(a * b);
    if constexpr (kOperator == Operator::Div) return clamp(a / b);
    if constexpr (kOperator == Operator::FloorDiv) return static_cast<T>(std::floor(double{a} / double{b}));
    if constexpr (kOperator == Operator::Maximum) return a > b ? a : b;
    if constexpr (kOperator == Operator::Minimum) return a < b ? a : b;
    if constexpr (kOperator == Operator::Pow) return std::pow(a, b);
    if constexpr (kOperator == Operator::PReLU) return a >= 0 ? a : a * b;
    return (a - b) * (a - b);
  }
};

/// On stored values. A divisor must not be zero.
template <Operator kOperator>
std::int64_t integerArithmetic(std::int64_t a, std::int64_t b) {
  if constexpr (kOperator == Operator::Add) return sumOf(a, b);
  if constexpr (kOperator == Operator::Sub) return differenceOf(a, b);
  if constexpr (kOperator == Operator::Mul) return productOf(a, b);
  if constexpr (kOperator == Operator::Div) return b == -1 ? productOf(a, b) : a / b;
  if constexpr (kOperator == Operator::FloorDiv)
    return b == -1 ? productOf(a, b) : a / b - (a % b != 0 && (a < 0) != (b < 0));
  if constexpr (kOperator == Operator::Maximum) return std::max(a, b);
  if constexpr (kOperator == Operator::Minimum) return std::min(a, b);
  return productOf(differenceOf(a, b), differenceOf(a, b));
}

/// For Add, Sub and SquaredDifference, whose operands are first brought to one scale.
template <Operator kOperator>
struct AlignedArithmetic {
  AlignedInput lhs, rhs;
  Multiplier multiplier;
  OutputStage output;

  std::int32_t operator()(std::int32_t a, std::int32_t b) const {
    return output(rescale(static_cast<std::int32_t>(integerArithmetic<kOperator>(lhs(a), rhs(b))), multiplier));
  }
};

/// For Mul, Div and PReLU, which work on values less their zero points.
template <Operator kOperator>
struct CentredArithmetic {
  std::int32_t lhsZeroPoint, rhsZeroPoint;
  Multiplier multiplier;
  Multiplier aboveZero;  ///< Only PReLU has it.
  OutputStage output;

  std::int32_t operator()(std::int32_t lhs, std::int32_t rhs) const {
    const std::int32_t a = lhs - lhsZeroPoint;
    const std::int32_t b = rhs - rhsZeroPoint;
    if constexpr (kOperator == Operator::Div) return output(quotient(a, b));
    if (kOperator == Operator::PReLU && a >= 0) return output(rescale(a, aboveZero));
    return output(rescale(productOf(a, b), multiplier));
  }

  std::int32_t quotient(std::int32_t a, std::int32_t b) const {
    if (b == 0) return a == 0 ? 0 : a > 0 ? INT32_MAX : INT32_MIN;
    const std::int32_t dividend = b < 0 ? -a : a;
    const Multiplier inverse = fixedReciprocal(b < 0 ? -b : b);
    const int headroom = leadingZeros(dividend < 0 ? ~dividend : dividend) - 1;
    return rescale(
        highProduct(shiftedLeft(dividend, headroom), inverse.mantissa),
        {multiplier.mantissa, std::max<std::int32_t>(multiplier.exponent + inverse.exponent - headroom, -62)});
  }
};

}  // namespace passlens::loops
