// Kernels compute in float, double or std::int64_t. These functions convert from and to every stored type, and copy
// nothing where the types already agree.
#pragma once

#include <functional>

#include "core/ops/OpCall.h"
#include "runtime/loops/Unary.h"

namespace passlens::runtime::reference::numeric {

template <class T>
struct Values : std::span<const T> {
  Buffer owner;  ///< Empty if the values lie in the tensor itself.

  static Values of(Buffer buffer) { return {buffer.as<const T>(), std::move(buffer)}; }
};

/// Zero-filled room for `count` values.
template <class T>
Buffer bufferOf(std::int64_t count) {
  return Buffer(count * sizeof(T));
}

/// Must write every element.
template <class T>
using Fill = std::function<void(std::span<T>)>;

/// The elements of a dense tensor as they are stored. A complex element gives two values.
template <class T>
Values<T> readStored(const TensorRef& tensor);

/// Integers keep their low bits. Floats lose their fraction on the way to an integer type.
template <class T>
void writeStored(const TensorRef& tensor, const Fill<T>& fill);

/// The elements with any quantisation undone: per tensor, per channel or per block.
Values<float> readReals(const TensorRef& tensor);

/// The elements of a tensor of at most 16 bits, less their zero points.
Values<std::int16_t> readCentred(const TensorRef& tensor);

loops::Quantizer quantizerOf(const TensorSpec& tensor, std::int64_t channel = 0);

/// Quantises if the tensor has scales.
void writeReals(const TensorRef& tensor, const Fill<float>& fill);

/// Applies a function to each stored element of the first input.
template <class T>
void mapStored(const OpCall& call, const std::function<T(T)>& function);
void mapReals(const OpCall& call, const std::function<float(float)>& function);

/// The extent of the last axis; 1 for a scalar.
inline std::int64_t rowLength(const TensorSpec& tensor) { return tensor.shape.empty() ? 1 : tensor.shape.back(); }

/// The shape by which an input of an elementwise operator broadcasts. A bias is a row, whatever its own shape.
inline Shape operandShape(const OpCall& call, std::size_t slot) {
  return call.kind == OpKind::BiasAdd && slot == 1 ? Shape{call.input(1).count()} : call.input(slot).shape;
}

using loops::differenceOf;
using loops::productOf;
using loops::roundedQuotient;
using loops::sumOf;

}  // namespace passlens::runtime::reference::numeric
