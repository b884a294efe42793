#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace passlens {

/// The values are .tflite's codes, and .circle's for the types that only it has.
enum class ElementType : std::int8_t {
  MxInt8 = -7,
  MxFloat4 = -6,
  GgmlQ8_1 = -5,
  GgmlQ8_0 = -4,
  GgmlQ4_1 = -3,
  GgmlQ4_0 = -2,
  Float32 = 0,
  Float16 = 1,
  Int32 = 2,
  UInt8 = 3,
  Int64 = 4,
  String = 5,
  Bool = 6,
  Int16 = 7,
  Complex64 = 8,
  Int8 = 9,
  Float64 = 10,
  Complex128 = 11,
  UInt64 = 12,
  Resource = 13,
  Variant = 14,
  UInt32 = 15,
  UInt16 = 16,
  Int4 = 17,
  BFloat16 = 18,
  Int2 = 19,
  UInt4 = 20,
  Float8E4M3 = 21,
  Float8E5M2 = 22,
};

/// "f32", "i8", "bool".
std::string_view nameOf(ElementType type);
std::optional<ElementType> elementTypeNamed(std::string_view name);
std::optional<ElementType> elementTypeWithCode(int code);

/// 0 where elements have no fixed size (strings, variants, block formats). A resource is a 32-bit handle.
int bitsOf(ElementType type);

/// Whole bytes per element; 0 for types whose elements cannot be addressed, whose bags have only whole views.
inline std::size_t bytesOf(ElementType type) { return bitsOf(type) / 8; }

/// Bytes that `count` packed elements take; nothing if the type or the count does not settle it.
std::optional<std::uint64_t> byteSize(ElementType type, std::int64_t count);

bool isFloat(ElementType type);
bool isInteger(ElementType type);

struct IntegerRange {
  std::int64_t min;
  std::int64_t max;
};
/// The values of an integer or bool type. For u64 the maximum is that of i64.
IntegerRange rangeOf(ElementType type);

}  // namespace passlens
