#include "runtime/backends/reference/recurrent/Sequence.h"

#include <algorithm>

#include "core/support/Error.h"

namespace passlens::runtime::reference::recurrent {

void runPass(const OpCall& call, const Recurrence& pass, RunContext& context, const Step& step) {
  requireVariable(*pass.hidden);
  if (pass.cell) requireVariable(*pass.cell);
  const TensorRef& output = pass.backward ? call.outputs.back() : call.output();
  const std::int64_t width = bytesOf(output.type);
  const std::int64_t column = pass.backward ? output.dim(-1) - pass.units() : 0;
  if (pass.hidden->count() == 0) return;

  sequenceOf(pass).forEachStep([&](std::int64_t row, std::int64_t batch) {
    throwIfStopped(context.stopToken());
    step(row, batch);
    std::ranges::copy(rowOf<std::byte>(*pass.hidden, batch, pass.units() * width),
                      output.bytes.data() + (row * output.dim(-1) + column) * width);
  });
}

bool hasType(const TensorRef* tensor, ElementType type) {
  return !tensor || !*tensor || (tensor->type == type && !tensor->sparsity);
}

bool haveTypes(std::span<const TensorRef> tensors, std::initializer_list<ElementType> types) {
  return std::ranges::equal(tensors, types,
                            [](const TensorRef& tensor, ElementType type) { return hasType(&tensor, type); });
}

bool hasTypes(const OpCall& call, const OperandTypes& types) {
  if (shapes::isBasicLstm(call)) return false;
  const auto fits = [&](const Gate& gate) {
    // The diagonal of a hybrid LSTM may stay float.
    const bool floatDiagonal = gate.recurrentWeights && gate.recurrentWeights->rank() == 1 &&
                               hasType(gate.recurrentWeights, ElementType::Float32);
    return hasType(gate.inputWeights, types.weights) && hasType(gate.auxWeights, types.weights) &&
           (floatDiagonal || hasType(gate.recurrentWeights, types.weights)) &&
           hasType(gate.peephole, types.peepholes) && hasType(gate.bias, types.biases) &&
           hasType(gate.layerNorm, types.layerNorms);
  };
  for (const Recurrence& pass : shapes::recurrencesOf(call)) {
    if (!hasType(pass.input, types.activations) || !hasType(pass.aux, types.activations) ||
        !hasType(pass.hidden, types.activations) || !hasType(pass.cell, types.cell) ||
        !hasType(pass.projection, types.weights) || !hasType(pass.projectionBias, types.biases) ||
        !std::ranges::all_of(pass.gates, fits)) {
      return false;
    }
  }
  return std::ranges::all_of(call.outputs, [&](const TensorRef& output) { return output.type == types.activations; });
}

void requireVariable(const TensorRef& state) { require(!state.constant, "its state is a constant, not a variable"); }

}  // namespace passlens::runtime::reference::recurrent
