// The families of numeric kernels, and what they need to enter themselves in the table.
#pragma once

#include <type_traits>

#include "runtime/backends/reference/KernelTable.h"

namespace passlens::runtime::reference::numeric {

void addBinaryKernels(KernelTable& table);
void addConversionKernels(KernelTable& table);
void addConvolutionKernels(KernelTable& table);
void addMatrixProductKernels(KernelTable& table);
void addNormalisationKernels(KernelTable& table);
void addPoolingKernels(KernelTable& table);
void addReductionKernels(KernelTable& table);
void addResizeKernels(KernelTable& table);
void addSoftmaxKernels(KernelTable& table);
void addUnaryKernels(KernelTable& table);

/// The call with its sparse inputs expanded; nothing if it has none.
std::optional<OpCall> withDenseInputs(const OpCall& call);

/// A function of the call, or of the call and a stop token, as a KernelFunction. It never sees an empty result or a
/// sparse input.
template <auto Function>
void kernel(const OpCall& given, RunContext& context) {
  if (given.output().count() == 0) return;
  const std::optional<OpCall> dense = withDenseInputs(given);
  const OpCall& call = dense ? *dense : given;
  if constexpr (std::is_invocable_v<decltype(Function), const OpCall&>) {
    Function(call);
  } else {
    Function(call, context.stopToken());
  }
}

using TensorTest = bool (*)(const TensorRef&);

inline bool holdsFloats(const TensorRef& tensor) { return isFloat(tensor.type); }
inline bool holdsIntegers(const TensorRef& tensor) { return isInteger(tensor.type); }
inline bool holdsSmallIntegers(const TensorRef& tensor) { return holdsIntegers(tensor) && bitsOf(tensor.type) <= 16; }
inline bool holdsBools(const TensorRef& tensor) { return tensor.type == ElementType::Bool; }
inline bool holdsComplex(const TensorRef& tensor) {
  return tensor.type == ElementType::Complex64 || tensor.type == ElementType::Complex128;
}
inline bool holdsNumbers(const TensorRef& tensor) {
  return holdsFloats(tensor) || holdsIntegers(tensor) || holdsBools(tensor);
}
/// Integers of 8 or 16 bits with a scale. Wider ones are computed as they are stored, even if they have a scale.
inline bool holdsQuantized(const TensorRef& tensor) {
  return tensor.isQuantized() && (bitsOf(tensor.type) == 8 || bitsOf(tensor.type) == 16);
}
inline bool holdsQuantizedBytes(const TensorRef& tensor) { return holdsQuantized(tensor) && bitsOf(tensor.type) == 8; }
inline bool holdsQuantizedInt16(const TensorRef& tensor) {
  return holdsQuantized(tensor) && tensor.type == ElementType::Int16;
}
inline bool holdsReals(const TensorRef& tensor) { return holdsFloats(tensor) || holdsQuantized(tensor); }

template <TensorTest Input, TensorTest Output>
bool maps(const OpCall& call) {
  return Input(call.input(0)) && Output(call.output());
}

/// The first input and the result have one type, and both pass the test.
template <TensorTest Test>
bool keeps(const OpCall& call) {
  return maps<Test, Test>(call) && call.input(0).type == call.output().type;
}

/// As keeps(), for every input.
template <TensorTest Test>
bool allAre(const OpCall& call) {
  for (const TensorRef& input : call.inputs) {
    if (!Test(input) || input.type != call.output().type) return false;
  }
  return Test(call.output());
}

}  // namespace passlens::runtime::reference::numeric
