#pragma once

#include "core/tensor/Tensor.h"

namespace passlens::passes {

inline bool sameShape(const TensorSpec& a, const TensorSpec& b) { return a.ranked == b.ranked && a.shape == b.shape; }

/// Makes extents of `into` dynamic until it also admits the shapes of `other`. Says whether it changed.
inline bool widen(TensorSpec& into, const TensorSpec& other) {
  const TensorSpec before{into.type, into.shape, nullptr, into.ranked};
  if (!other.ranked || into.rank() != other.rank()) {
    into.shape.clear();
    into.ranked = false;
  }
  for (int axis = 0; axis < into.rank(); ++axis) {
    if (into.shape[axis] != other.shape[axis]) into.shape[axis] = kDynamic;
  }
  return !sameShape(into, before);
}

}  // namespace passlens::passes
