#include "runtime/backends/cpu/Quantized.h"

#include <cstring>

#include "runtime/backends/cpu/Routine.h"
#include "runtime/backends/reference/numeric/Product.h"
#include "runtime/loops/Hybrid.h"

namespace passlens::runtime::cpu {
namespace {

/// Whether they have one zero point, and one scale in all or for each of the channels.
bool arePackable(const TensorSpec& weights, std::int64_t channels) {
  if (!weights.isQuantized()) return false;
  const Quantization& quantization = *weights.quantization;
  return std::ranges::adjacent_find(quantization.zeroPoints, std::not_equal_to()) == quantization.zeroPoints.end() &&
         (!weights.isPerChannel() || std::ssize(quantization.scales) == channels);
}

}  // namespace

Bounds boundsOf(Activation activation) {
  const Clamp<float> clamp = floatClamp(activation);
  return {clamp.min, clamp.max};
}

ByteCoding codingOf(const TensorSpec& tensor) { return {flipOf(tensor), checkedZeroPoint(tensor) + flipOf(tensor)}; }

RescalingTable::RescalingTable(std::span<const Multiplier> multipliers, const TensorSpec& output, OutputStage stage)
    : mantissas_(4 * multipliers.size()), exponents_(4 * (multipliers.size() + kMostLanes)) {
  const auto mantissas = mantissas_.as<std::int32_t>();
  const auto exponents = exponents_.as<std::int32_t>();
  // Zero has no exponent of its own, and neither have the lanes past the last channel.
  std::ranges::fill(exponents, -1);
  Rounding rounding = stage.min >= stage.zeroPoint ? Rounding::Rectified : Rounding::Shrinking;
  for (std::size_t channel = 0; channel < multipliers.size(); ++channel) {
    if (multipliers[channel].mantissa == 0) continue;
    mantissas[channel] = multipliers[channel].mantissa;
    exponents[channel] = multipliers[channel].exponent;
    if (mantissas[channel] < 0 || exponents[channel] >= 0) rounding = Rounding::General;
  }
  const std::uint8_t flip = flipOf(output);
  rescaling_ = {mantissas.data(),
                exponents.data(),
                rounding,
                {flip, stage.zeroPoint + flip},
                static_cast<std::uint8_t>(stage.min + flip),
                static_cast<std::uint8_t>(stage.max + flip)};
}

WideRescalingTable::WideRescalingTable(const OpCall& call, std::int64_t channels)
    : arrays_(5 * sizeof(std::int32_t) * (channels + kMostLanes)) {
  const auto array = [&](int index) { return arrays_.as<std::int32_t>().data() + index * (channels + kMostLanes); };
  std::int32_t* factors = array(0);
  std::int32_t* lowStarts = array(1);
  std::int32_t* highStarts = array(2);
  std::int32_t* shifts = array(3);
  std::int32_t* mantissas = array(4);

  const reference::numeric::Product product = reference::numeric::productOperands(call);
  const bool isWide = reference::numeric::sumsIn64Bits(call, product);
  const std::vector<std::int64_t> bias = product.bias ? product.bias.integers() : std::vector<std::int64_t>(channels);
  const std::vector<Multiplier> multipliers =
      productMultipliers(call.kind, product.input, product.weights, call.output(), channels);
  for (std::int64_t channel = 0; channel < channels; ++channel) {
    // rescaleWide() multiplies the sum, so each of its terms can be multiplied instead.
    const Multiplier multiplier = multipliers[channel];
    factors[channel] = isWide ? multiplier.shortMantissa() : 1;
    shifts[channel] = isWide ? std::max(15 - multiplier.exponent, 1) : multiplier.exponent;
    mantissas[channel] = multiplier.mantissa;
    const std::uint64_t half = isWide ? std::uint64_t{1} << (shifts[channel] - 1) : 0;
    const std::uint64_t start = static_cast<std::uint64_t>(bias[channel]) * factors[channel] + half;
    lowStarts[channel] = static_cast<std::int32_t>(start);
    highStarts[channel] = static_cast<std::int32_t>(start >> 32);
  }
  rescaling_ = {factors,
                lowStarts,
                highStarts,
                shifts,
                isWide ? nullptr : mantissas,
                wordStage(outputStage(call.output(), call.activation))};
}

std::optional<ProductNumerics> productNumerics(const OpCall& call, ProductSlots slots, std::int64_t channels) {
  using Kind = ProductNumerics::Kind;
  const TensorRef& input = call.input(slots.input);
  const TensorRef& weights = call.input(slots.weights);
  const TensorRef& bias = call.input(slots.bias);
  const TensorRef& output = call.output();
  const bool isFloat = isFloat32(input) && isFloat32(output) && (!bias || isFloat32(bias));
  ProductNumerics numerics{.bounds = boundsOf(call.activation)};
  if (isFloat && isFloat32(weights)) return numerics;
  if (!arePackable(weights, channels)) return std::nullopt;
  if (isByte(weights)) numerics.weights = codingOf(weights);

  if (isQuantizedWord(input) && input.zeroPoint() == 0 && isQuantizedWord(output) && areConstant(call, {slots.bias})) {
    numerics.kind = Kind::Wide;
    numerics.hasWordWeights = weights.type == ElementType::Int16 && weights.zeroPoint() == 0;
    if (!isByte(weights) && !numerics.hasWordWeights) return std::nullopt;
    numerics.wideRescaling = WideRescalingTable(call, channels);
    return numerics;
  }
  if (!isByte(weights)) return std::nullopt;

  if (isQuantizedByte(input) && isQuantizedByte(output) && (!bias || bias.type == ElementType::Int32)) {
    numerics.kind = Kind::Quantized;
    numerics.input = codingOf(input);
    numerics.rescaling = RescalingTable(productMultipliers(call.kind, input, weights, output, channels), output,
                                        outputStage(output, call.activation));
    return numerics;
  }
  if (!isFloat || weights.type != ElementType::Int8 || weights.zeroPoint() != 0 || !areConstant(call, {slots.bias})) {
    return std::nullopt;
  }
  numerics.kind = Kind::Hybrid;
  // The zero point changes from run to run, so none is folded into the weights.
  numerics.input = {.flip = 128};
  numerics.weightScales = Buffer(4 * channels);
  numerics.bias = Buffer(4 * channels);
  for (std::int64_t channel = 0; channel < channels; ++channel)
    numerics.weightScales.as<float>()[channel] = weights.scale(channel);
  if (bias) std::memcpy(numerics.bias.data(), bias.bytes.data(), numerics.bias.size());
  return numerics;
}

void quantizeRows(const Microkernels& simd, const float* values, std::int64_t length, bool asymmetric,
                  std::uint8_t flip, std::byte* stored, std::span<RowScale> scales) {
  // Each step of a row waits for the one before, so the rows that fit in the nearest cache take each step together.
  constexpr std::int64_t kMostTogether = 16;
  constexpr std::int64_t kNearFloats = 6144;
  const std::int64_t together = std::clamp<std::int64_t>(kNearFloats / length, 1, kMostTogether);
  for (std::int64_t first = 0; first < std::ssize(scales); first += together) {
    const std::int64_t count = std::min(together, std::ssize(scales) - first);
    std::array<Bounds, kMostTogether> ranges;
    std::array<float, kMostTogether> factors;
    for (std::int64_t i = 0; i < count; ++i) ranges[i] = simd.range(values + (first + i) * length, length);
    for (std::int64_t i = 0; i < count; ++i) {
      const auto [min, max] = ranges[i];
      const auto [scale, zeroPoint] =
          min == max ? loops::DynamicScale{0, 0} : loops::dynamicScale(min, max, asymmetric);
      factors[i] = min == max ? 0 : asymmetric ? 1 / scale : 127 / std::max(-min, max);
      scales[first + i] = {scale, zeroPoint + 128};
    }
    for (std::int64_t i = 0, at = first * length; i < count; ++i, at += length) {
      simd.quantizeHybrid(values + at, length, factors[i], {flip, scales[first + i].zeroPoint}, asymmetric ? 0 : 1,
                          stored + at);
    }
  }
}

}  // namespace passlens::runtime::cpu
