// How a tensor of one model differs from its counterpart in another.
#pragma once

#include "core/ir/Module.h"

namespace passlens {

enum class Aspect : std::uint8_t {
  Attribute,
  Activation,
  Wiring,
  Shape,
  Type,
  Quantization,
  Range,  ///< The recorded minimum and maximum, which only quantisers read.
  Storage,
  Weights,
};
std::string_view nameOf(Aspect aspect);

/// In real values, with quantisation undone.
struct WeightChange {
  std::int64_t differing = 0;
  std::int64_t count = 0;
  double largest = 0;   ///< Infinite if one side is NaN or infinite and the other is not.
  double relative = 0;  ///< The norm of the difference over that of the earlier weights; infinite if that is 0.
};

struct Difference {
  Aspect aspect = Aspect::Attribute;
  std::string before;
  std::string after;
  std::string subject;  ///< An attribute's name or an operand's role; empty for the operator itself.
  std::optional<WeightChange> weights;

  /// "stride_w: 1 -> 2", "filter: 3 of 864 values differ, by up to 0.5 (4.1% overall)".
  std::string text() const;
};

/// Of type, shape, quantisation and range.
std::vector<Difference> diffSpecs(const TensorSpec& before, const TensorSpec& after);

/// Those, and of storage and weights.
std::vector<Difference> diffObjects(const Module& was, ObjectId before, const Module& now, ObjectId after);

}  // namespace passlens
