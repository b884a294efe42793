// The chain rule for one operator: from the gradients of its results to those of its operands.
#pragma once

#include "passes/quantize/Calculator.h"

namespace passlens::passes::quantize {

/// By slot. Nothing where there is none.
using Gradients = std::vector<std::optional<Tensor>>;

/// `call` has the values of all its tensors, none of them empty, and a float32 first result. Only operands that are
/// `wanted` get a gradient. Nothing if there is no rule for the operator.
std::optional<Gradients> operandGradients(const OpCall& call, Gradients ofResults, const std::vector<bool>& wanted,
                                          Calculator& calculator);

}  // namespace passlens::passes::quantize
