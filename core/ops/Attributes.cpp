#include "core/ops/Attributes.h"

#include <algorithm>
#include <cmath>

#include "core/support/Text.h"

namespace passlens {
namespace {

struct ToText {
  std::string operator()(bool value) const { return value ? "true" : "false"; }
  std::string operator()(std::int64_t value) const { return std::to_string(value); }
  std::string operator()(float value) const { return floatText(value); }
  std::string operator()(const Symbol& value) const { return value.name; }
  std::string operator()(const std::string& value) const { return quote(value); }
  std::string operator()(const Bytes& value) const { return "x\"" + hex(value.text()) + '"'; }
  template <class T>
  std::string operator()(const std::vector<T>& values) const {
    return "[" + join(values, ",", *this) + "]";
  }
};

}  // namespace

Attributes::Attributes(std::vector<Attribute> list)
    : list_(list.empty() ? nullptr : std::make_shared<std::vector<Attribute>>(std::move(list))) {}

const AttributeValue* Attributes::find(std::string_view name) const {
  for (const Attribute& attribute : all()) {
    if (attribute.name == name) return &attribute.value;
  }
  return nullptr;
}

std::int64_t Attributes::integer(std::string_view name) const {
  const AttributeValue* value = find(name);
  if (const auto* whole = std::get_if<std::int64_t>(value)) return *whole;
  if (const auto* flag = std::get_if<bool>(value)) return *flag;
  const auto* real = std::get_if<float>(value);
  return real && std::abs(*real) < 0x1p62F ? static_cast<std::int64_t>(*real) : 0;
}

float Attributes::real(std::string_view name) const {
  const auto* real = std::get_if<float>(find(name));
  return real ? *real : static_cast<float>(integer(name));
}

std::string_view Attributes::text(std::string_view name) const {
  const AttributeValue* value = find(name);
  if (const auto* symbol = std::get_if<Symbol>(value)) return symbol->name;
  if (const auto* string = std::get_if<std::string>(value)) return *string;
  const auto* bytes = std::get_if<Bytes>(value);
  return bytes ? bytes->text() : std::string_view();
}

std::span<const std::int64_t> Attributes::integers(std::string_view name) const {
  const auto* values = std::get_if<std::vector<std::int64_t>>(find(name));
  return values ? std::span(*values) : std::span<const std::int64_t>();
}

std::span<const float> Attributes::reals(std::string_view name) const {
  const auto* values = std::get_if<std::vector<float>>(find(name));
  return values ? std::span(*values) : std::span<const float>();
}

Attributes Attributes::with(std::string_view name, AttributeValue value) const {
  std::vector<Attribute> list(all().begin(), all().end());
  const auto found = std::ranges::find(list, name, &Attribute::name);
  (found == list.end() ? list.emplace_back(Attribute{std::string(name)}) : *found).value = std::move(value);
  return Attributes(std::move(list));
}

bool operator==(const Attributes& a, const Attributes& b) {
  return a.list_ == b.list_ || std::ranges::equal(a.all(), b.all());
}

std::string valueText(const AttributeValue& value) { return std::visit(ToText{}, value); }

}  // namespace passlens
