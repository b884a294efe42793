// What quantised operators derive from their tensors' scales. Whether an expression is evaluated in float or in double
// decides the last bit of some results, so every back end takes its parameters from here.
// All of these throw InvalidInput for scales and zero points that make no sense.
#pragma once

#include <vector>

#include "core/ops/OpCall.h"
#include "runtime/quantization/FixedPoint.h"

namespace passlens::runtime {

/// Where the activation sets no bound, the largest finite float is one: LiteRT saturates infinities.
Clamp<float> floatClamp(Activation activation);

/// Of ReLU, ReLU0To1, ReLU6 and ReLUN1To1 as operators of their own. ReLU lets an infinity through.
Clamp<float> reluBounds(OpKind kind);

/// The stored values of `output` that lie within real bounds, such as a floatClamp().
OutputStage outputStage(const TensorSpec& output, Clamp<float> bounds);
inline OutputStage outputStage(const TensorSpec& output, Activation activation = Activation::None) {
  return outputStage(output, floatClamp(activation));
}

/// The exponent of a scale that is a power of two, or close enough for LiteRT to take it for one.
std::optional<int> powerOfTwo(float scale);

/// The zero point, which must be a value of the tensor's type.
std::int32_t checkedZeroPoint(const TensorSpec& tensor, std::size_t channel = 0);

/// For a convolution, FullyConnected or BatchMatMul: one multiplier for each of the output's channels.
std::vector<Multiplier> productMultipliers(OpKind kind, const TensorSpec& input, const TensorSpec& weights,
                                           const TensorSpec& output, std::int64_t channels);

/// y = output(rescale(lhs(a) + rhs(b), multiplier)), or with a minus for Sub.
struct AddParameters {
  AlignedInput lhs;
  AlignedInput rhs;
  Multiplier multiplier;
  OutputStage output;
};
AddParameters addParameters(const OpCall& call);

/// y = output(rescale((a - lhsZeroPoint) * (b - rhsZeroPoint), multiplier)).
struct MulParameters {
  std::int32_t lhsZeroPoint = 0;
  std::int32_t rhsZeroPoint = 0;
  Multiplier multiplier;
  OutputStage output;
};
MulParameters mulParameters(const OpCall& call);

/// For Quantize between integer types, and Requantize.
Multiplier requantizeMultiplier(const TensorSpec& input, const TensorSpec& output);

/// Whether a part of a Concatenation is rescaled: bytes are, as in LiteRT's uint8 kernel, and other types are copied.
bool rescalesPart(const OpCall& call, std::size_t slot);

/// Whether a hybrid Conv2D gives its input an asymmetric range.
bool convolvesAsymmetrically(const TensorRef& input, const TensorRef& weights);

/// For the sum of `count` elements, each less its zero point.
Multiplier meanMultiplier(const TensorSpec& input, const TensorSpec& output, std::int64_t count);

}  // namespace passlens::runtime
