// What an integer LSTM derives from its scales, for every back end that computes one.
#pragma once

#include <cmath>
#include <limits>

#include "core/ops/shapes/Recurrence.h"
#include "core/support/Error.h"
#include "runtime/quantization/FixedPoint.h"

namespace passlens::runtime::reference::recurrent {

/// The scale of a gate before its activation.
constexpr float kGateScale = 0x1p-12F;

/// The cell state's scale as a power of two. Throws InvalidInput if it is out of range.
inline int cellExponentOf(const shapes::Recurrence& pass) {
  const float exponent = std::log2(pass.cell->scale());
  require(exponent > -15.5 && exponent < -8.5, "the scale {} of the cell state is not from 2^-15 to 2^-9",
          pass.cell->scale());
  return static_cast<int>(std::lround(exponent));
}

/// For the product of a tensor and its weights, stored at `scale`.
inline Multiplier multiplierOf(const TensorRef& weights, const TensorRef& values, float scale) {
  return splitMultiplier(weights.scale() * values.scale() / scale);
}

/// For the product of the output gate and the squashed cell state, stored as `shown`.
inline Multiplier shownMultiplier(const TensorSpec& shown) {
  return splitMultiplier(static_cast<float>(0x1p-30 / shown.scale()));
}

/// The stored value at which a limit clips, if it clips at all.
template <class T>
std::optional<T> storedLimit(float limit, float scale) {
  const float stored = std::min<float>(limit / scale, std::numeric_limits<T>::max());
  return limit > 0 && stored >= 1 ? std::optional(static_cast<T>(stored)) : std::nullopt;
}

}  // namespace passlens::runtime::reference::recurrent
