#include "passes/PassArguments.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>

#include "core/support/Error.h"
#include "core/support/Parsing.h"
#include "core/support/Text.h"

namespace passlens::passes {
namespace {

using Type = PassParameter::Type;

/// What the value should have been, if it is not of the type.
const char* misfitOf(Type type, std::string_view value) {
  if (type == Type::Integer && !wholeNumber<std::int64_t>(value)) return "a whole number";
  if (type == Type::Number && !std::isfinite(wholeNumber<double>(value).value_or(NAN))) return "a number";
  return type == Type::Flag && value != "true" && value != "false" ? "true or false" : nullptr;
}

/// In double quotes, unless it can do without.
std::string spelled(std::string_view value) {
  const auto isPlain = [](unsigned char letter) { return letter > ' ' && !std::strchr("\"(),=\\", letter); };
  if (!value.empty() && std::ranges::all_of(value, isPlain)) return std::string(value);
  std::string text = "\"";
  for (const char letter : value) text.append(letter == '"' || letter == '\\' ? "\\" : "") += letter;
  return text + '"';
}

}  // namespace

std::string_view nameOf(Type type) {
  constexpr std::array<std::string_view, 4> kNames{"integer", "number", "flag", "text"};
  return kNames[static_cast<std::size_t>(type)];
}

void PassArguments::set(std::string_view name, std::string value) {
  const auto parameter = std::ranges::find(parameters_, name, &PassParameter::name);
  require(!parameters_.empty(), "it takes no arguments");
  if (parameter == parameters_.end()) {
    invalid("it has no argument {}; it takes {}", quote(name),
            join(parameters_, ", ", [](const PassParameter& each) { return each.name; }));
  }
  if (const char* wanted = misfitOf(parameter->type, value))
    invalid("{} must be {}, not {}", name, wanted, quote(value));
  require(given_.emplace(name, std::move(value)).second, "{} is given twice", name);
}

std::string_view PassArguments::text(std::string_view name) const {
  if (const auto given = given_.find(name); given != given_.end()) return given->second;
  const auto parameter = std::ranges::find(parameters_, name, &PassParameter::name);
  if (parameter == parameters_.end()) throw std::logic_error(fmt::format("the pass has no parameter {}", name));
  return parameter->usual;
}

std::int64_t PassArguments::integer(std::string_view name) const {
  return wholeNumber<std::int64_t>(text(name)).value();
}

double PassArguments::number(std::string_view name) const { return wholeNumber<double>(text(name)).value(); }

bool PassArguments::flag(std::string_view name) const { return text(name) == "true"; }

std::string PassArguments::spelling() const {
  if (given_.empty()) return {};
  return "(" + join(given_, ",", [](const auto& given) { return given.first + "=" + spelled(given.second); }) + ")";
}

}  // namespace passlens::passes
