#pragma once

#include <string>
#include <variant>
#include <vector>

#include "core/support/Bytes.h"

namespace passlens {

/// The name of an enum value, such as SAME.
struct Symbol {
  std::string name;

  bool operator==(const Symbol&) const = default;
};

using AttributeValue =
    std::variant<bool, std::int64_t, float, Symbol, std::string, std::vector<std::int64_t>, std::vector<float>, Bytes>;

struct Attribute {
  std::string name;
  AttributeValue value;

  bool operator==(const Attribute&) const = default;
};

/// An op's parameters, named as the fields of its table in options.fbs. Copies share their list.
/// A custom operator has `custom_options` (bytes), and `custom_code` unless it has a row in the operator table.
class Attributes {
public:
  Attributes() = default;
  explicit Attributes(std::vector<Attribute> list);

  std::span<const Attribute> all() const { return list_ ? std::span(*list_) : std::span<const Attribute>(); }
  const AttributeValue* find(std::string_view name) const;

  // A missing attribute reads as zero or empty. Numbers convert between their kinds.
  std::int64_t integer(std::string_view name) const;
  float real(std::string_view name) const;
  bool flag(std::string_view name) const { return integer(name) != 0; }
  /// A string, a symbol's name, or bytes.
  std::string_view text(std::string_view name) const;
  std::span<const std::int64_t> integers(std::string_view name) const;
  std::span<const float> reals(std::string_view name) const;

  [[nodiscard]] Attributes with(std::string_view name, AttributeValue value) const;

  friend bool operator==(const Attributes& a, const Attributes& b);

private:
  std::shared_ptr<const std::vector<Attribute>> list_;
};

/// As the text form writes it.
std::string valueText(const AttributeValue& value);

}  // namespace passlens
