#include "core/tensor/ElementType.h"

#include <array>

namespace passlens {
namespace {

enum class Family { Float, Signed, Unsigned, Other };

struct TypeFacts {
  std::string_view name;
  int bits = 0;
  Family family = Family::Other;
  int bytesPer32Elements = 0;
};

constexpr int kFirstCode = static_cast<int>(ElementType::MxInt8);
constexpr auto kTypes = std::to_array<TypeFacts>({
    {"mxi8"},
    {"mxf4"},
    {"ggml_q8_1", 0, Family::Other, 36},
    {"ggml_q8_0", 0, Family::Other, 34},
    {"ggml_q4_1", 0, Family::Other, 20},
    {"ggml_q4_0", 0, Family::Other, 18},
    {},  // .circle's code for UInt4, which readers translate.
    {"f32", 32, Family::Float},
    {"f16", 16, Family::Float},
    {"i32", 32, Family::Signed},
    {"u8", 8, Family::Unsigned},
    {"i64", 64, Family::Signed},
    {"string"},
    {"bool", 8},
    {"i16", 16, Family::Signed},
    {"c64", 64},
    {"i8", 8, Family::Signed},
    {"f64", 64, Family::Float},
    {"c128", 128},
    {"u64", 64, Family::Unsigned},
    {"resource", 32},
    {"variant"},
    {"u32", 32, Family::Unsigned},
    {"u16", 16, Family::Unsigned},
    {"i4", 4, Family::Signed},
    {"bf16", 16, Family::Float},
    {"i2", 2, Family::Signed},
    {"u4", 4, Family::Unsigned},
    {"f8e4m3", 8, Family::Float},
    {"f8e5m2", 8, Family::Float},
});

const TypeFacts& factsOf(ElementType type) { return kTypes[static_cast<int>(type) - kFirstCode]; }

}  // namespace

std::string_view nameOf(ElementType type) { return factsOf(type).name; }

std::optional<ElementType> elementTypeNamed(std::string_view name) {
  for (int i = 0; i < std::ssize(kTypes); ++i) {
    if (kTypes[i].name == name) return elementTypeWithCode(i + kFirstCode);
  }
  return std::nullopt;
}

std::optional<ElementType> elementTypeWithCode(int code) {
  const int index = code - kFirstCode;
  if (index < 0 || index >= std::ssize(kTypes) || kTypes[index].name.empty()) return std::nullopt;
  return static_cast<ElementType>(code);
}

int bitsOf(ElementType type) { return factsOf(type).bits; }

std::optional<std::uint64_t> byteSize(ElementType type, std::int64_t count) {
  const TypeFacts& facts = factsOf(type);
  if (count < 0) return std::nullopt;
  if (facts.bits) return (static_cast<std::uint64_t>(count) * facts.bits + 7) / 8;
  if (facts.bytesPer32Elements) return (count + 31) / 32 * facts.bytesPer32Elements;
  return std::nullopt;
}

bool isFloat(ElementType type) { return factsOf(type).family == Family::Float; }

bool isInteger(ElementType type) {
  return factsOf(type).family == Family::Signed || factsOf(type).family == Family::Unsigned;
}

IntegerRange rangeOf(ElementType type) {
  const TypeFacts& facts = factsOf(type);
  if (!isInteger(type)) return {0, 1};
  const std::int64_t half = INT64_MAX >> (64 - facts.bits);
  if (facts.family == Family::Signed) return {-half - 1, half};
  return {0, facts.bits == 64 ? half : 2 * half + 1};
}

}  // namespace passlens
