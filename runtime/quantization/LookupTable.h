// Real functions of quantised values, as tables.
#pragma once

#include <array>
#include <functional>

#include "core/tensor/Tensor.h"
#include "runtime/loops/FixedPoint.h"

namespace passlens::runtime {

using RealFunction = std::function<float(float)>;

/// The output byte for each input byte, both read as unsigned whatever their types.
using ByteTable = std::array<std::uint8_t, 256>;

/// For int8 and uint8 tensors, as Logistic, Tanh, ELU, GELU, Exp and Log use it.
ByteTable byteTable(const TensorSpec& input, const TensorSpec& output, const RealFunction& function);

/// A function on int16 values, as 512 straight pieces.
class InterpolatedTable {
public:
  struct Scale {
    float scale;
    std::int32_t zeroPoint;
  };

  /// The knots are computed in `Real`, which is float or double.
  template <class Real>
  InterpolatedTable(Scale input, Scale output, const std::function<Real(Real)>& function);

  loops::Interpolation pieces() const { return {knots_.data()}; }
  std::int16_t operator()(std::int16_t stored) const { return pieces()(stored); }

private:
  std::array<std::int16_t, 513> knots_{};
};

}  // namespace passlens::runtime
