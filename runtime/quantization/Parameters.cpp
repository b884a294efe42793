#include "runtime/quantization/Parameters.h"

#include <bit>
#include <cfloat>
#include <cmath>

#include "core/support/Error.h"

namespace passlens::runtime {
namespace {

/// The int16 addition that only shifts its finer input, if the scales allow it.
std::optional<AddParameters> shiftingAdd(const OpCall& call) {
  if (call.output().type != ElementType::Int16 || !call.attributes.flag("pot_scale_int16")) return std::nullopt;
  const auto lhs = powerOfTwo(call.input(0).scale());
  const auto rhs = powerOfTwo(call.input(1).scale());
  const auto output = powerOfTwo(call.output().scale());
  if (!lhs || !rhs || !output || std::max(*lhs, *rhs) != *output) return std::nullopt;
  // The largest mantissa leaves 17-bit values as they are.
  const auto shift = [&](int exponent) { return Multiplier{INT32_MAX, std::max(exponent - *output, -31)}; };
  return AddParameters{
      {0, 0, shift(*lhs)}, {0, 0, shift(*rhs)}, shift(*output), outputStage(call.output(), call.activation)};
}

}  // namespace

std::optional<int> powerOfTwo(float scale) {
  const float exponent = std::log2(scale);
  if (std::abs(exponent - std::round(exponent)) < 1e-3F) return static_cast<int>(std::round(exponent));
  return std::nullopt;
}

Clamp<float> floatClamp(Activation activation) {
  switch (activation) {
    case Activation::ReLU:
      return {0, FLT_MAX};
    case Activation::ReLUN1To1:
      return {-1, 1};
    case Activation::ReLU6:
      return {0, 6};
    case Activation::None:
      break;
  }
  return {-FLT_MAX, FLT_MAX};
}

Clamp<float> reluBounds(OpKind kind) {
  if (kind == OpKind::ReLU) return {0, INFINITY};
  if (kind == OpKind::ReLU0To1) return {0, 1};
  return floatClamp(kind == OpKind::ReLU6 ? Activation::ReLU6 : Activation::ReLUN1To1);
}

std::int32_t checkedZeroPoint(const TensorSpec& tensor, std::size_t channel) {
  const std::int32_t zeroPoint = tensor.zeroPoint(channel);
  const IntegerRange range = rangeOf(tensor.type);
  require(zeroPoint >= range.min && zeroPoint <= range.max, "the zero point {} is not a value of {}", zeroPoint,
          nameOf(tensor.type));
  return zeroPoint;
}

OutputStage outputStage(const TensorSpec& output, Clamp<float> bounds) {
  const std::int32_t zeroPoint = checkedZeroPoint(output);
  const IntegerRange range = rangeOf(output.type);
  const auto stored = [&](float bound) {
    const double steps = std::abs(bound) >= FLT_MAX || bound == 0 ? bound : std::round(bound / output.scale());
    require(!std::isnan(steps) && output.scale() >= 0, "the output's scale is {}", output.scale());
    return static_cast<std::int32_t>(std::clamp<double>(steps + zeroPoint, range.min, range.max));
  };
  return {zeroPoint, stored(bounds.min), stored(bounds.max)};
}

std::vector<Multiplier> productMultipliers(OpKind kind, const TensorSpec& input, const TensorSpec& weights,
                                           const TensorSpec& output, std::int64_t channels) {
  require(!weights.isPerChannel() || std::ssize(weights.quantization->scales) == channels,
          "the weights' scales are not one for each of {} output channels", channels);
  const bool isMatrixProduct = kind == OpKind::FullyConnected || kind == OpKind::BatchMatMul;
  const bool multipliesInFloat = !weights.isPerChannel() && (isMatrixProduct || input.type == ElementType::UInt8);
  std::vector<Multiplier> multipliers(channels);
  for (std::int64_t channel = 0; channel < channels; ++channel) {
    const double product = double{input.scale()} * weights.scale(channel);
    multipliers[channel] =
        splitMultiplier((multipliesInFloat ? static_cast<float>(product) : product) / output.scale());
  }
  return multipliers;
}

AddParameters addParameters(const OpCall& call) {
  if (const std::optional<AddParameters> shifting = shiftingAdd(call)) return *shifting;
  const int leftShift = call.output().type == ElementType::Int16 ? 15 : 20;
  const double common = 2.0 * std::max(call.input(0).scale(), call.input(1).scale());
  const auto align = [&](const TensorSpec& input) {
    return AlignedInput{checkedZeroPoint(input), leftShift, splitMultiplier(input.scale() / common)};
  };
  return {align(call.input(0)), align(call.input(1)),
          splitMultiplier(std::ldexp(common / call.output().scale(), -leftShift)),
          outputStage(call.output(), call.activation)};
}

MulParameters mulParameters(const OpCall& call) {
  const TensorSpec& lhs = call.input(0);
  const TensorSpec& rhs = call.input(1);
  return {checkedZeroPoint(lhs), checkedZeroPoint(rhs),
          splitMultiplier(lhs.scale() * rhs.scale() / call.output().scale()),
          outputStage(call.output(), call.activation)};
}

Multiplier requantizeMultiplier(const TensorSpec& input, const TensorSpec& output) {
  return splitMultiplier(double{input.scale()} / output.scale());
}

bool rescalesPart(const OpCall& call, std::size_t slot) {
  const TensorSpec& part = call.input(slot);
  const TensorSpec& whole = call.output();
  return call.kind == OpKind::Concatenation && bytesOf(part.type) == 1 && part.isQuantized() && whole.isQuantized() &&
         (part.scale() != whole.scale() || part.zeroPoint() != whole.zeroPoint());
}

bool convolvesAsymmetrically(const TensorRef& input, const TensorRef& weights) {
  const std::vector<float>& scales = weights.quantization->scales;
  return weights.dim(3) != input.dim(3) || std::ranges::adjacent_find(scales, std::not_equal_to()) != scales.end();
}

Multiplier meanMultiplier(const TensorSpec& input, const TensorSpec& output, std::int64_t count) {
  const Multiplier factor = requantizeMultiplier(input, output);
  if (count <= 0) return factor;
  const int log2Count = static_cast<int>(std::bit_width(static_cast<std::uint64_t>(count))) - 1;
  const int shift = std::min({log2Count, 32, 31 + factor.exponent});
  return {static_cast<std::int32_t>((std::int64_t{factor.mantissa} << shift) / count), factor.exponent - shift};
}

}  // namespace passlens::runtime
