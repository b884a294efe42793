// The tables of a softmax of int16 values.
#pragma once

#include <cmath>

#include "runtime/backends/reference/numeric/ByteExponentials.h"
#include "runtime/quantization/LookupTable.h"

namespace passlens::runtime::reference::numeric {

inline loops::ShortSoftmax shortSoftmaxOf(const OpCall& call) {
  constexpr InterpolatedTable::Scale kUnit{2.0F / 65535, 0};
  static const InterpolatedTable kExp({10.0F / 65535, INT16_MAX}, kUnit,
                                      std::function([](double x) { return std::exp(x); }));
  static const InterpolatedTable kInverse({1.0F / 65535, INT16_MIN}, kUnit,
                                          std::function([](double x) { return 1 / (1 + x); }));
  return {splitMultiplier(call.input(0).scale() * betaOf(call) / (10.0 / 65535)), kExp.pieces(), kInverse.pieces()};
}

}  // namespace passlens::runtime::reference::numeric
