// Convolutions and matrix products: the types that go together, and the scales of weights and bias.
#include <algorithm>
#include <cmath>

#include "core/ir/Data.h"
#include "core/ir/verifier/rules/OperatorCheck.h"
#include "core/tensor/TensorValues.h"

namespace passlens::verifier {
namespace {

using enum Consequence;
using enum ElementType;

/// The first value that is not 0, or else 0.
std::int64_t firstZeroPoint(Port port) {
  if (!port || !port->isQuantized()) return 0;
  const std::vector<std::int64_t>& points = port->quantization->zeroPoints;
  const auto found = std::ranges::find_if(points, [](std::int64_t point) { return point != 0; });
  return found == points.end() ? 0 : *found;
}

/// The index of the first float16 that is not positive and finite. A large model has many millions, so it tests bits.
std::optional<std::size_t> firstUnusableScale(std::span<const std::uint16_t> scales) {
  constexpr std::size_t kStretch = 256;
  constexpr std::uint16_t kInfinity = 0x7c00;
  const auto isUnusable = [](std::uint16_t bits) { return static_cast<std::uint16_t>(bits - 1) >= kInfinity - 1; };
  std::size_t start = 0;
  for (; start + kStretch <= scales.size(); start += kStretch) {
    std::uint16_t unusable = 0;
    for (std::size_t i = 0; i < kStretch; ++i) unusable |= isUnusable(scales[start + i]);
    if (unusable) break;
  }
  const auto found = std::find_if(scales.begin() + start, scales.end(), isUnusable);
  return found == scales.end() ? std::nullopt : std::optional(found - scales.begin());
}

class WeightedOperator {
public:
  explicit WeightedOperator(OperatorCheck& check)
      : check_(check),
        isDense_(check.kind() == OpKind::FullyConnected),
        isTransposed_(check.kind() == OpKind::TransposeConv),
        isDepthwise_(check.kind() == OpKind::DepthwiseConv2D),
        input_(check.input(isTransposed_ ? 2 : 0)),
        weights_(check.input(1)),
        bias_(check.input(isTransposed_ ? 3 : 2)),
        output_(check.output()) {}

  void check() {
    checkTypes();
    if (!check_.found().empty() || !isInteger(weights_->type)) return;
    if (weights_->quantization && weights_->quantization->blocks) return checkBlocks(*weights_->quantization->blocks);
    for (const Port port : {input_, weights_}) {
      if (!isInteger(port->type) || port->isQuantized()) continue;
      const bool isChecked = isInteger(input_->type) || isDepthwise_ || isTransposed_;
      return check_.broken(isChecked ? Refused : Wrong, "{} is {}, so it must have a scale, but has none",
                           check_.nameOf(port), nameOf(port->type));
    }
    checkChannels();
    checkWeights();
    if (!isInteger(input_->type)) return;
    const std::array activations{input_, output_};
    checkSymmetric(check_, activations);
    if (bias_) checkBias();
    checkActivations(check_, activations, isDelegated());
    if (!check_.isRefused() && output_.scale() > 0) checkMultipliers();
  }

private:
  void misfit(Consequence consequence, Port port, std::string_view wanted) {
    check_.broken(consequence, "its input is {}, so {} must be {}, but is {}", nameOf(input_->type),
                  check_.nameOf(port), wanted, nameOf(port->type));
  }

  void checkTypes() {
    const ElementType type = input_->type;
    if (type == Float16 || type == BFloat16) return;  // Only delegates take these.
    if (type != Float32 && !isNarrow(type))
      return check_.broken(Refused, "there is no kernel for an input of {}", nameOf(type));

    // FullyConnected takes any two quantised types, but chooses its kernel by the output's alone.
    if (output_->type != type && !(isDense_ && type == UInt8 && output_->type == Int16))
      misfit(isDense_ && isNarrow(type) && isNarrow(output_->type) ? Wrong : Refused, output_, nameOf(type));

    const ElementType weights = weights_->type;
    const bool isSigned = weights == Int8 || weights == Int4 || weights == Int2;
    if (type == Float32) {
      if (isInteger(weights) && (bitsOf(weights) > 8 || (isDepthwise_ && weights == UInt8)))
        misfit(check_.kind() == OpKind::Conv2D ? Wrong : Refused, weights_, "f32, i8 or i4");
    } else if (type == UInt8 ? weights != UInt8 : !isSigned && !(isDense_ && type == Int16 && weights == Int16)) {
      const bool isChecked = isFloat(weights) || weights_->isPerChannel() || isTransposed_ ||
                             (isDense_ ? bitsOf(weights) > 8 : isDepthwise_ && type != Int16);
      misfit(isChecked ? Refused : Wrong, weights_, type == UInt8 ? "u8" : "i8 or i4");
    }
    if (isTransposed_ && type == Int8 && weights == Int4) misfit(Refused, weights_, "i8");
    if (bias_) checkBiasType();
  }

  void checkBiasType() {
    const ElementType bias = bias_->type;
    if (input_->type == Float32) {
      if (!isFloat(bias)) misfit(Refused, bias_, "f32");
    } else if (input_->type != Int16) {
      if (bias != Int32) misfit(isDense_ && bias == Int64 ? Wrong : Refused, bias_, "i32");
    } else if (const std::string_view stated = check_.operation().attributes.text("quantized_bias_type");
               stated == "INT32" || stated == "INT64") {
      if (bias != (stated == "INT32" ? Int32 : Int64))
        misfit(Refused, bias_, fmt::format("{} as quantized_bias_type says", stated == "INT32" ? "i32" : "i64"));
    } else if (bias != Int64 && (bias != Int32 || isDepthwise_)) {
      misfit(Refused, bias_, "i64");
    } else if (bias == Int32 && !isDense_) {
      check_.broken(Wrong, "TensorFlow 2.19 reads its i32 bias as i64, unless quantized_bias_type says INT32");
    }
  }

  /// XNNPACK takes constant weights, with 8-bit activations or, for FullyConnected, with floats.
  bool isDelegated() const {
    if (!isConstant(check_.module(), *weights_.tensor) || (bias_ && !isConstant(check_.module(), *bias_.tensor)))
      return false;
    if (input_->type == Float32) return isDense_ && weights_->type == Int8;
    return suitsDelegate(std::array{input_, output_}) && weights_->type == input_->type && hasRightAxis();
  }

  int channelAxis() const { return isDepthwise_ ? 3 : 0; }
  bool hasRightAxis() const { return !weights_->isPerChannel() || weights_->quantization->axis == channelAxis(); }

  void checkChannels() {
    const std::size_t scales = weights_->quantization->scales.size();
    if (scales > 1 && input_->type == UInt8) {
      check_.broken(Refused, "{} is u8, so it must have one scale, but has {}", check_.nameOf(weights_), scales);
    } else if (!hasRightAxis()) {
      const bool countFits = weights_->rank() > channelAxis() && weights_->shape[channelAxis()] == scales;
      check_.broken(isDense_ || !countFits ? Refused : Wrong,
                    "the scales of {} must lie along axis {}, that of the output channels, but lie along axis {}",
                    check_.nameOf(weights_), channelAxis(), weights_->quantization->axis);
    } else if (scales == 1 && isDepthwise_ && input_->type == Float32 && weights_->rank() == 4 &&
               weights_->shape[3] > 1) {
      check_.broken(Wrong, "its input is f32, so its filter must have a scale for each of its {} channels, but has one",
                    weights_->shape[3]);
    }
  }

  void checkWeights() {
    const std::vector<float>& scales = weights_->quantization->scales;
    const auto unusable = std::ranges::find_if(scales, [](float scale) { return !std::isnormal(scale) || scale < 0; });
    if (unusable != scales.end()) {
      const bool isNegative = *unusable < 0 && hasOneMultiplier() && isInteger(input_->type);
      check_.broken(isNegative                  ? Refused
                    : isDense_ && isDelegated() ? RefusedByDelegate
                                                : OffSpecification,
                    "the scales of {} must be positive and finite, but scale {} is {}", check_.nameOf(weights_),
                    unusable - scales.begin(), *unusable);
    }
    checkZeroPoint(firstZeroPoint(weights_));
  }

  void checkZeroPoint(std::int64_t zeroPoint) {
    if (zeroPoint == 0) return;
    if (weights_->type == UInt8) {
      if (input_->type == Float32) {
        check_.broken(Wrong, "beside an f32 input, u8 weights are read as i8, so their zero point must be 0, but is {}",
                      zeroPoint);
      } else if (zeroPoint < 0 || zeroPoint > UINT8_MAX) {
        check_.broken(Wrong, "the zero point of {} must be a value of u8, but is {}", check_.nameOf(weights_),
                      zeroPoint);
      }
      return;
    }
    Consequence consequence = Wrong;
    if (isDense_ ? bitsOf(weights_->type) < 8 || input_->type == Float32
                 : check_.kind() == OpKind::Conv2D && isInteger(input_->type)) {
      consequence = Refused;
    } else if (isDense_ && !weights_->isPerChannel()) {
      consequence = OffSpecification;
    } else if (isDelegated() &&
               (isDense_ || (isDepthwise_ && !weights_->isPerChannel() && std::abs(zeroPoint) < 128))) {
      consequence = RefusedByDelegate;
    }
    check_.broken(consequence, "the zero point of {} must be 0, as for all signed weights, but is {}",
                  check_.nameOf(weights_), zeroPoint);
  }

  /// These kernels compare the scale of the bias with that of the sums. The others take it on trust.
  bool hasOneMultiplier() const { return !weights_->isPerChannel() && (isDense_ || input_->type == UInt8); }

  void checkBias() {
    if (const std::int64_t zeroPoint = firstZeroPoint(bias_); zeroPoint != 0) {
      check_.broken(!isDense_ && !bias_->isPerChannel() && !(isTransposed_ && input_->type == UInt8) ? Refused
                    : isDelegated() && bias_->isPerChannel()                                         ? RefusedByDelegate
                                                                                                     : Wrong,
                    "the zero point of its bias must be 0, but is {}", zeroPoint);
    }
    const auto report = [&](Consequence consequence, double found, std::size_t channel) {
      check_.broken(consequence, "the scale of its bias must be the input's times the weights', {:g}, but is {:g}{}",
                    input_.scale() * weights_->scale(channel), found,
                    weights_->isPerChannel() ? fmt::format(" in channel {}", channel) : "");
    };
    // LiteRT's own limit, in steps of the output.
    constexpr double kMostSteps = 0.02;
    if (hasOneMultiplier() &&
        !(std::abs(input_.scale() * weights_.scale() - bias_.scale()) / output_.scale() <= kMostSteps)) {
      if (output_.scale() > 0) return report(Refused, bias_.scale(), 0);
      return check_.broken(Refused, "its output must have one positive scale, but has {:g}", output_.scale());
    }
    const double inputScale = input_.scale();
    if (!bias_->isQuantized() || !(inputScale > 0)) return;
    const std::vector<float>& ofWeights = weights_->quantization->scales;
    const std::vector<float>& ofBias = bias_->quantization->scales;
    for (std::size_t channel = 0; channel < std::max(ofWeights.size(), ofBias.size()); ++channel) {
      const double wanted = inputScale * ofWeights[std::min(channel, ofWeights.size() - 1)];
      const double found = ofBias[std::min(channel, ofBias.size() - 1)];
      if (std::abs(found - wanted) > 0.01 * std::abs(wanted) && std::isnormal(static_cast<float>(wanted)))
        return report(Wrong, found, channel);
    }
  }

  void checkMultipliers() {
    constexpr double kLimit = 256;
    const double multiplier = input_.scale() * std::ranges::max(weights_->quantization->scales) / output_.scale();
    if (multiplier < kLimit || !isEightBit(input_->type)) return;
    check_.broken(
        isDelegated() ? RefusedByDelegate : OffSpecification,
        "its multiplier, the input's scale times the weights' over the output's, must be below {}, but is {:g}", kLimit,
        multiplier);
  }

  void checkBlocks(const BlockQuantization& blocks) {
    const Object* object = check_.module().find(blocks.scales);
    const std::optional<Tensor> scales =
        object && object->type == Float16 ? constantValue(check_.module(), *object) : std::nullopt;
    const std::optional<std::size_t> index = scales ? firstUnusableScale(scales->as<std::uint16_t>()) : std::nullopt;
    if (!index) return;
    // XNNPACK leaves other block sizes to LiteRT's own kernel.
    check_.broken(isDense_ && blocks.blockSize % 32 == 0 ? RefusedByDelegate : OffSpecification,
                  "the block scales of {} must be positive and finite, but scale {} is {}", check_.nameOf(weights_),
                  *index, elementText(*scales, *index));
  }

  OperatorCheck& check_;
  bool isDense_, isTransposed_, isDepthwise_;
  Port input_, weights_, bias_, output_;
};

void checkBatchMatMul(OperatorCheck& check) {
  const Port left = check.input(0);
  const Port right = check.input(1);
  const Port output = check.output();
  if (left->type == Float16 || right->type == Float16) return;  // Only delegates take these.
  const bool typesFit = (left->type == Float32 || left->type == Int8 || left->type == Int16) &&
                        (right->type == left->type || right->type == Int8 || right->type == Int4);
  if (!typesFit)
    return check.broken(Refused, "there is no kernel for {} times {}", nameOf(left->type), nameOf(right->type));
  if (output->type != left->type && !(left->type == Int8 && output->type == Int32)) {
    return check.broken(Wrong, "its lhs is {}, so its output must be too, but is {}", nameOf(left->type),
                        nameOf(output->type));
  }
  if (isNarrow(output->type)) {
    checkSymmetric(check, std::array{left, right, output});
    checkActivations(check, std::array{left, right, output}, false);
  }
  // That release merges the batches of lhs into its rows, as if it were not transposed.
  if (check.operation().attributes.flag("adj_x") && left->rank() > 2 && right->rank() > 2 &&
      right->shape[right->rank() - 3] == 1 && left->shape[left->rank() - 3] != 1) {
    check.broken(Wrong,
                 "TensorFlow 2.19 mixes up the batches of its lhs {} when adj_x is set and its rhs {} is broadcast",
                 shapeText(left->shape), shapeText(right->shape));
  }
}

}  // namespace

void checkProduct(OperatorCheck& check) {
  switch (check.kind()) {
    case OpKind::Conv2D:
    case OpKind::DepthwiseConv2D:
    case OpKind::TransposeConv:
    case OpKind::FullyConnected:
      return WeightedOperator(check).check();
    case OpKind::BatchMatMul:
      return checkBatchMatMul(check);
    default:
      return;
  }
}

}  // namespace passlens::verifier
