#include "core/tensor/Tensor.h"

#include <algorithm>
#include <cmath>

namespace passlens {
namespace {

template <class T>
T ofChannel(const std::vector<T>& values, std::size_t channel) {
  return values.empty() ? T{} : values[channel < values.size() ? channel : 0];
}

}  // namespace

float TensorSpec::scale(std::size_t channel) const {
  return quantization ? ofChannel(quantization->scales, channel) : 0;
}

std::int32_t TensorSpec::zeroPoint(std::size_t channel) const {
  return quantization ? static_cast<std::int32_t>(ofChannel(quantization->zeroPoints, channel)) : 0;
}

bool sameQuantization(const TensorSpec& a, const TensorSpec& b) {
  // The recorded minimum and maximum change no value.
  static const Quantization kNone;
  const Quantization& x = a.quantization ? *a.quantization : kNone;
  const Quantization& y = b.quantization ? *b.quantization : kNone;
  const auto sameScale = [](float s, float t) { return s == t || (std::isnan(s) && std::isnan(t)); };
  return std::ranges::equal(x.scales, y.scales, sameScale) && x.zeroPoints == y.zeroPoints &&
         (x.scales.size() < 2 || x.axis == y.axis) && x.blocks == y.blocks && x.mxAxis == y.mxAxis &&
         x.custom == y.custom;
}

bool sameSpec(const TensorSpec& a, const TensorSpec& b) {
  return a.type == b.type && a.ranked == b.ranked && a.shape == b.shape && sameQuantization(a, b);
}

bool admits(const TensorSpec& spec, const Shape& shape) {
  return !spec.ranked || std::ranges::equal(spec.shape, shape,
                                            [](auto allowed, auto n) { return allowed == kDynamic || allowed == n; });
}

std::string specText(const TensorSpec& spec) {
  return std::string(nameOf(spec.type)) + (spec.ranked ? shapeText(spec.shape) : "[*]");
}

}  // namespace passlens
