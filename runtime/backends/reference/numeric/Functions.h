// The functions that elementwise kernels apply, for the reference back end and the emitter alike.
#pragma once

#include "runtime/loops/Binary.h"
#include "runtime/loops/Sigmoid.h"
#include "runtime/loops/Unary.h"
#include "runtime/quantization/LookupTable.h"
#include "runtime/quantization/Parameters.h"

namespace passlens::runtime::reference::numeric {

struct NamedFunction {
  float (*function)(float);
  std::string_view name;  ///< In runtime/loops/Unary.h.
};
/// Nothing for an operator that has parameters, such as a ReLU's bounds.
std::optional<NamedFunction> namedFunctionOf(const OpCall& call);

// For quantised operators. The first is for a ReLU of any kind, or a change of scale.
loops::Slopes slopesOf(const OpCall& call);
InterpolatedTable interpolationOf(const OpCall& call);
/// The fixed-point Logistic and Tanh have one output scale. With any other, they are computed in float.
bool isUnitInt16(const OpCall& call);
loops::ShortSigmoid sigmoidOf(const OpCall& call);

/// Of a quantised Mul, Div or PReLU.
template <loops::Operator kOperator>
loops::CentredArithmetic<kOperator> centredArithmeticOf(const OpCall& call) {
  const float lhs = call.input(0).scale();
  const float rhs = call.input(1).scale();
  const float result = call.output().scale();
  return {checkedZeroPoint(call.input(0)), checkedZeroPoint(call.input(1)),
          kOperator == loops::Operator::Div ? splitMultiplier(lhs / (rhs * result)) : mulParameters(call).multiplier,
          kOperator == loops::Operator::PReLU ? splitMultiplier(lhs / result) : Multiplier(),
          outputStage(call.output(), call.activation)};
}

}  // namespace passlens::runtime::reference::numeric
