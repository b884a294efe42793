// The parameters of runtime/quantization, in the form that the microkernels read.
#pragma once

#include "runtime/backends/cpu/simd/Microkernels.h"
#include "runtime/quantization/Parameters.h"

namespace passlens::runtime::cpu {

inline bool isFloat32(const TensorSpec& tensor) { return tensor.type == ElementType::Float32; }
inline bool isByte(const TensorSpec& tensor) {
  return tensor.type == ElementType::Int8 || tensor.type == ElementType::UInt8;
}
/// An 8-bit tensor with one scale.
inline bool isQuantizedByte(const TensorSpec& tensor) {
  return isByte(tensor) && tensor.isQuantized() && !tensor.isPerChannel();
}

/// An int16 tensor with one scale.
inline bool isQuantizedWord(const TensorSpec& tensor) {
  return tensor.type == ElementType::Int16 && tensor.isQuantized() && !tensor.isPerChannel();
}

/// Whether it has one scale, or one for each index of an axis that is counted from the end, as -1.
inline bool hasScalesAlong(const TensorSpec& tensor, int axis) {
  return !tensor.isPerChannel() || tensor.quantization->axis == axis ||
         tensor.quantization->axis == tensor.rank() + axis;
}

inline WordStage wordStage(OutputStage stage) { return {stage.zeroPoint, stage.min, stage.max}; }

inline std::uint8_t flipOf(const TensorSpec& tensor) { return tensor.type == ElementType::Int8 ? 128 : 0; }

Bounds boundsOf(Activation activation);
ByteCoding codingOf(const TensorSpec& tensor);

/// Owns the arrays of a Rescaling. Copies share them.
class RescalingTable {
public:
  RescalingTable() = default;
  RescalingTable(std::span<const Multiplier> multipliers, const TensorSpec& output, OutputStage stage);

  const Rescaling& operator*() const { return rescaling_; }

private:
  Buffer mantissas_, exponents_;
  Rescaling rescaling_{};
};

/// Owns the arrays of a WideRescaling. Copies share them.
class WideRescalingTable {
public:
  WideRescalingTable() = default;
  /// For a product with int16 inputs, whose bias is constant.
  WideRescalingTable(const OpCall& call, std::int64_t channels);

  const WideRescaling& operator*() const { return rescaling_; }

private:
  Buffer arrays_;
  WideRescaling rescaling_{};
};

struct ProductSlots {
  std::size_t input, weights, bias;
};

/// The types of a sum of products, and what turns its sums into results.
struct ProductNumerics {
  /// Sums stay int32, and need channels in whole vectors. Wide has int16 inputs and results.
  enum class Kind { Float, Quantized, Hybrid, Sums, Wide };

  Kind kind = Kind::Float;
  Bounds bounds{};
  ByteCoding input, weights;
  RescalingTable rescaling;          ///< If quantised.
  Buffer weightScales, bias;         ///< If hybrid.
  bool scalesEachRow = false;        ///< If hybrid; otherwise each image has one scale.
  bool asymmetric = false;           ///< If each row has a scale: so is its range.
  WideRescalingTable wideRescaling;  ///< If wide, with the bias in it.
  bool hasWordWeights = false;       ///< If wide: they are int16 too.

  /// Whether the product takes floats and quantises them itself, a few rows at a time.
  bool quantizesRows() const { return kind == Kind::Hybrid && scalesEachRow; }
  /// As the product reads them, which for a hybrid one is after they have been quantised.
  int inputBytes() const { return kind == Kind::Float ? 4 : kind == Kind::Wide ? 2 : 1; }
  int weightBytes() const { return kind == Kind::Float ? 4 : hasWordWeights ? 2 : 1; }
  int resultBytes() const { return kind == Kind::Quantized ? 1 : kind == Kind::Wide ? 2 : 4; }
};

/// Nothing for a combination of types that has no microkernel.
std::optional<ProductNumerics> productNumerics(const OpCall& call, ProductSlots slots, std::int64_t channels);

/// quantizeDynamically() for each of some consecutive rows, a vector at a time. The flip is 128 for int8 and 0 for
/// unsigned values. A row of zeros gets the scale 0.
void quantizeRows(const Microkernels& simd, const float* values, std::int64_t length, bool asymmetric,
                  std::uint8_t flip, std::byte* stored, std::span<RowScale> scales);

/// To int8.
inline RowScale quantizeRow(const Microkernels& simd, std::span<const float> values, bool asymmetric,
                            std::byte* stored) {
  RowScale row{};
  quantizeRows(simd, values.data(), std::ssize(values), asymmetric, 128, stored, {&row, 1});
  return row;
}

}  // namespace passlens::runtime::cpu
