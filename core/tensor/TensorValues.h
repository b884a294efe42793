// Reads and writes the elements of any type as ordinary numbers and strings.
#pragma once

#include <string>
#include <vector>

#include "core/tensor/Tensor.h"

namespace passlens {

/// Whether storedValue() can read this type: every integer, float and bool type.
bool isNumeric(ElementType type);

double storedValue(ElementType type, const std::byte* data, std::int64_t index);
/// For integer and bool types; exact for all 64 bits.
std::int64_t storedInteger(ElementType type, const std::byte* data, std::int64_t index);

/// Rounds to nearest and saturates for integer types.
void storeValue(ElementType type, std::byte* data, std::int64_t index, double value);
/// For integer and bool types; keeps the low bits.
void storeInteger(ElementType type, std::byte* data, std::int64_t index, std::int64_t value);

/// Reads single elements of a numeric tensor, as stored or with affine quantisation undone.
class ElementReader {
public:
  explicit ElementReader(Tensor tensor, bool dequantise = true);

  const Tensor& tensor() const { return tensor_; }
  /// Also false where the scales fit no axis.
  bool dequantises() const { return dequantise_; }
  /// Which scale and zero point an element has.
  std::size_t channelOf(std::int64_t index) const { return channels_ == 1 ? 0 : index / channelStride_ % channels_; }
  double operator[](std::int64_t index) const;

private:
  Tensor tensor_;
  bool dequantise_;
  std::int64_t channelStride_ = 1;
  std::int64_t channels_ = 1;
};

/// Every element, with affine quantisation undone. Complex elements give two values each.
std::vector<double> realValues(const Tensor& tensor);

/// The tensor of this spec that is nearest to the real values.
Tensor fromRealValues(const TensorSpec& spec, std::span<const double> values);

/// The strings of a string tensor's bytes. Throws InvalidInput if their offsets are out of order or out of range.
std::vector<std::string_view> unpackStrings(std::span<const std::byte> bytes);
Bytes packStrings(std::span<const std::string_view> strings);

/// One stored element as text, for any type; "?" where the format of the elements is not known.
std::string elementText(const Tensor& tensor, std::int64_t index);

/// "[1, 2, 3, ...]": the first `most` stored elements.
std::string previewText(const Tensor& tensor, std::int64_t most);

}  // namespace passlens
