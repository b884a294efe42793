// The range of a float tensor, and the integer grid that covers it.
//
// `calibrate` notes each tensor's range as its min and max, as TensorFlow's converter does. `choose-ranges` may narrow
// those, which int16 follows, and add the scale and zero point that the tensor is to have in int8.
#pragma once

#include <algorithm>
#include <cmath>

#include "core/ir/Editor.h"

namespace passlens::passes::quantize {

struct Range {
  float low = INFINITY, high = -INFINITY;

  bool isEmpty() const { return low > high; }
  float peak() const { return isEmpty() ? 0 : std::max(-low, high); }
  Range joinedWith(const Range& other) const { return {std::min(low, other.low), std::max(high, other.high)}; }
};

/// A larger magnitude stands for infinity, as in a mask or the padding of a MaxPool2D. It is no part of a range.
constexpr float kHugeValue = 1e29F;

/// An int16 grid covers so much more than a tensor's range. That costs one bit, and saves it from clipping inputs that
/// go further than the calibration's did.
constexpr float kInt16Headroom = 2;

/// Of the values that are neither huge nor NaN.
Range ordinaryRangeOf(std::span<const float> values);

/// real = step * (stored - zeroPoint).
struct Grid {
  ElementType type = ElementType::Int8;
  float step = 1;
  std::int32_t zeroPoint = 0;

  /// The finest that has the range and 0. It is centred on 0 if that is asked for, and always in int16.
  static Grid covering(const Range& range, ElementType type, bool isCentred = false);
  /// For a tensor of which only this range was seen. In int16 it can afford to leave room for larger values.
  static Grid forObserved(const Range& range, ElementType type);
  /// Of an operator whose Scaling is Fixed.
  static Grid fixedFor(OpKind kind, ElementType type);
  static Grid of(const TensorSpec& quantized) { return {quantized.type, quantized.scale(), quantized.zeroPoint()}; }

  Range range() const;
  /// A tensor of that shape on this grid.
  TensorSpec specLike(const TensorSpec& tensor) const;
  bool operator==(const Grid&) const = default;
};

std::optional<Range> notedRange(const Object& tensor);
/// The one that is noted for int8, or else one for the noted range. Nothing if the tensor has no range.
std::optional<Grid> notedGrid(const Object& tensor, ElementType type);
void noteRange(Editor& editor, ObjectId tensor, const Range& range, const std::optional<Grid>& int8Grid = {});

/// Gives a type and a quantisation to an object, to the bag that it covers, and to the inputs and outputs on that.
void retype(Editor& editor, ObjectId tensor, ElementType type, const std::shared_ptr<const Quantization>& quantization);

}  // namespace passlens::passes::quantize
