#pragma once

#include <optional>

#include "core/ops/Attributes.h"
#include "core/ops/OpKind.h"
#include "core/tensor/Sparsity.h"
#include "core/tensor/Tensor.h"

namespace passlens {

/// The tensors that a BlockQuantization names.
struct BlockScales {
  Tensor scales;
  std::optional<Tensor> zeroPoints;
  std::int32_t blockSize = 0;
};

/// One dense row-major tensor as shape rules and kernels see it.
struct TensorRef : TensorSpec {
  bool present = false;                      ///< False for an optional operand that is left out.
  bool constant = false;                     ///< Its bytes are there before the run and never change.
  bool hasBytes = false;                     ///< True for constants, and for everything while a kernel runs.
  std::span<std::byte> bytes;                ///< Aligned for the element type. Write only outputs and variables.
  std::shared_ptr<const Sparsity> sparsity;  ///< Set if `bytes` holds only some of the elements.
  std::shared_ptr<const BlockScales> blocks;
  Bytes owner;  ///< Keeps a constant's bytes alive.

  static TensorRef constantOf(const Tensor& tensor);

  explicit operator bool() const { return present; }
  template <class T>
  T* data() const {
    return reinterpret_cast<T*>(bytes.data());
  }
  /// The extent of an axis; a negative one counts from the end. Throws InvalidInput if there is no such axis.
  std::int64_t dim(int axis) const;
  /// All values of an integer tensor. Throws InvalidInput for any other type.
  std::vector<std::int64_t> integers() const;
  /// The value; a copy unless it is constant.
  Tensor toTensor() const;
};

/// One operator applied to tensors, apart from any graph.
struct OpCall {
  OpKind kind = OpKind::Unknown;
  Attributes attributes;
  Activation activation = Activation::None;
  std::vector<TensorRef> inputs;  ///< In the operator table's order, bias included.
  std::vector<TensorRef> outputs;
  std::vector<TensorSpec> intermediates;

  /// A slot past the end reads as an operand that is left out.
  const TensorRef& input(std::size_t slot) const;
  const TensorRef& output(std::size_t slot = 0) const;
};

/// "Conv2D(f32, i8, _) -> f32", for saying which combination of types is meant.
std::string signatureText(const OpCall& call);

/// The size of a static tensor whose elements are whole bytes.
inline std::int64_t bytesIn(const TensorSpec& tensor) {
  return tensor.count() * static_cast<std::int64_t>(bytesOf(tensor.type));
}

}  // namespace passlens
