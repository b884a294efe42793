#include "runtime/quantization/LookupTable.h"

#include <cmath>

#include "runtime/quantization/Parameters.h"

namespace passlens::runtime {

ByteTable byteTable(const TensorSpec& input, const TensorSpec& output, const RealFunction& function) {
  const std::int32_t zeroPoint = checkedZeroPoint(input);
  const OutputStage stage = outputStage(output);
  const float inverse = 1 / output.scale();
  const IntegerRange range = rangeOf(input.type);
  ByteTable table{};
  for (std::int64_t stored = range.min; stored <= range.max; ++stored) {
    const float steps = std::round(function(input.scale() * static_cast<float>(stored - zeroPoint)) * inverse);
    // What does not fit 32 bits becomes the least value, as it does in LiteRT on x86-64.
    table[stored & 255] = stage(std::abs(steps) < 0x1p31F ? static_cast<std::int32_t>(steps) : INT32_MIN);
  }
  return table;
}

template <class Real>
InterpolatedTable::InterpolatedTable(Scale input, Scale output, const std::function<Real(Real)>& function) {
  const auto real = [](Scale scale, double stored) {
    return scale.scale * static_cast<Real>(stored - scale.zeroPoint);
  };
  const Real first = real(input, INT16_MIN);
  const Real last = real(input, INT16_MAX);
  const Real step = (last - first) / 512;
  const Real inverse = 65536 / (real(output, INT16_MAX) - real(output, INT16_MIN));
  const auto at = [&](Real x) { return function(x) * inverse; };
  const auto saturate = [](Real value) {
    return static_cast<std::int16_t>(std::isnan(value) ? 0 : std::clamp<Real>(value, INT16_MIN, INT16_MAX));
  };
  for (int i = 0; i < 512; ++i) {
    // Each knot takes half of the error that interpolation would make in the middle of its piece.
    const Real start = first + static_cast<Real>(i) * step;
    const Real knot = std::round(at(start));
    const Real interpolated = std::round((at(first + static_cast<Real>(i + 1) * step) + knot) / 2);
    knots_[i] = saturate(knot - std::round((interpolated - std::round(at(start + step / 2))) / 2));
  }
  knots_[512] = saturate(std::round(at(last)));
}

template InterpolatedTable::InterpolatedTable(Scale, Scale, const std::function<float(float)>&);
template InterpolatedTable::InterpolatedTable(Scale, Scale, const std::function<double(double)>&);

}  // namespace passlens::runtime
