// What the float and the integer recurrent kernels share.
#pragma once

#include <algorithm>
#include <functional>

#include "core/ops/shapes/Recurrence.h"
#include "runtime/Backend.h"
#include "runtime/backends/reference/recurrent/RecurrentParameters.h"

namespace passlens::runtime::reference::recurrent {

using shapes::Gate;
using shapes::Recurrence;

using loops::GateIndex;
using enum loops::GateIndex;

/// Null only for an operand that is left out.
template <class T>
const T* dataOf(const TensorRef* tensor) {
  static constexpr T kEmpty{};
  return !tensor || !*tensor ? nullptr : tensor->bytes.empty() ? &kEmpty : tensor->data<const T>();
}

/// One of the equal rows of `length` elements that make up a tensor.
template <class T>
std::span<T> rowOf(const TensorRef& tensor, std::int64_t row, std::int64_t length) {
  return {tensor.data<T>() + row * length, static_cast<std::size_t>(length)};
}
template <class T>
std::span<T> rowOf(const TensorRef& tensor, std::int64_t row = 0) {
  return rowOf<T>(tensor, row, tensor.shape.empty() ? 1 : tensor.shape.back());
}

/// Sets a row of a basic LSTM's third result to the input followed by the previous output.
template <class T>
std::span<T> joinedRow(const OpCall& call, std::int64_t batch) {
  const std::span<T> joined = rowOf<T>(call.output(2), batch);
  std::ranges::copy(rowOf<T>(call.input(1), batch),
                    std::ranges::copy(rowOf<T>(call.input(0), batch), joined.begin()).out);
  return joined;
}

/// Takes one row of the input into the states of one batch entry.
using Step = std::function<void(std::int64_t row, std::int64_t batch)>;

/// Takes every step of a pass in its order, and copies the hidden state after each to its place in the outputs.
void runPass(const OpCall& call, const Recurrence& pass, RunContext& context, const Step& step);

/// The types that the operands must have by their meaning.
struct OperandTypes {
  ElementType activations, weights, peepholes, biases, layerNorms, cell;
};
bool hasTypes(const OpCall& call, const OperandTypes& types);

/// True for an operand that is left out, false for a sparse one.
bool hasType(const TensorRef* tensor, ElementType type);
bool haveTypes(std::span<const TensorRef> tensors, std::initializer_list<ElementType> types);

/// Throws InvalidInput for a constant, which a kernel may not change.
void requireVariable(const TensorRef& state);

}  // namespace passlens::runtime::reference::recurrent
