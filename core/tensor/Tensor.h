#pragma once

#include <string>

#include "core/tensor/ElementType.h"
#include "core/tensor/Quantization.h"
#include "core/tensor/Shape.h"

namespace passlens {

/// What a tensor is, apart from where it is stored.
struct TensorSpec {
  ElementType type = ElementType::Float32;
  Shape shape;
  std::shared_ptr<const Quantization> quantization;  ///< May be null.
  bool ranked = true;                                ///< False: even the rank is known only at run time.

  int rank() const { return static_cast<int>(shape.size()); }
  /// kDynamic unless the shape is static.
  std::int64_t count() const { return ranked ? elementCount(shape) : kDynamic; }
  bool isStatic() const { return count() != kDynamic; }

  bool isQuantized() const { return quantization && !quantization->scales.empty() && isInteger(type); }
  bool isPerChannel() const { return isQuantized() && quantization->scales.size() > 1; }
  /// A per-tensor value serves every channel. Both are 0 without quantisation, as in LiteRT.
  float scale(std::size_t channel = 0) const;
  std::int32_t zeroPoint(std::size_t channel = 0) const;
};

bool sameQuantization(const TensorSpec& a, const TensorSpec& b);
bool sameSpec(const TensorSpec& a, const TensorSpec& b);

/// Whether a tensor of this static shape is one that the spec allows.
bool admits(const TensorSpec& spec, const Shape& shape);

/// "f32[1,?,3]", or "f32[*]" for an unknown rank.
std::string specText(const TensorSpec& spec);

/// A dense, row-major, immutable value.
struct Tensor : TensorSpec {
  Bytes data;

  template <class T>
  std::span<const T> as() const {
    return data.as<T>();
  }
};

template <class T>
Tensor makeTensor(ElementType type, Shape shape, const std::vector<T>& values) {
  return {{type, std::move(shape)}, Bytes::copyOf(values)};
}

}  // namespace passlens
