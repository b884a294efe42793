// An integer layer counts its bias in steps of the input's scale times the weights'.
#pragma once

#include "core/tensor/ElementType.h"

namespace passlens::passes::quantize {

inline ElementType biasTypeFor(ElementType activations) {
  return activations == ElementType::Int16 ? ElementType::Int64 : ElementType::Int32;
}

/// The sums need room beside it. An Ethos-U has 40 bits for the bias of an int16 layer.
inline double mostBiasSteps(ElementType activations) { return activations == ElementType::Int16 ? 0x1p38 : 0x1p30; }

}  // namespace passlens::passes::quantize
