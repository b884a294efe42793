// Values as C++ source text.
#pragma once

#include <utility>

#include "core/support/Error.h"
#include "core/support/Text.h"
#include "runtime/backends/reference/LoopParameters.h"

namespace passlens::engine::emitter {

/// In ASCII, with octal escapes. It is also safe in a comment, whatever the bytes are.
std::string stringLiteral(std::string_view bytes);
void appendStringLiteral(std::string& text, std::string_view bytes);

/// "std::int8_t". Throws Unsupported for a type that the loops do not take.
std::string cppType(ElementType type);

std::string literal(float value);
std::string literal(double value);
inline std::string literal(bool value) { return value ? "true" : "false"; }
template <std::integral Integer>
std::string literal(Integer value) {
  return std::cmp_equal(+value, INT64_MIN) ? "INT64_MIN" : std::to_string(value);
}
/// Text that is code already.
inline std::string literal(std::string code) { return code; }
inline std::string literal(const char* code) { return code; }

std::string literal(const loops::Multiplier& multiplier);
std::string literal(const loops::OutputStage& stage);
std::string literal(const loops::AlignedInput& input);
std::string literal(const loops::Step& step);
std::string literal(const loops::WindowAxis& axis);
std::string literal(const loops::Window& window);
std::string literal(const loops::Sampler& sampler);
template <class T>
std::string literal(const loops::Clamp<T>& clamp) {
  return fmt::format("{{{}, {}}}", literal(clamp.min), literal(clamp.max));
}

/// "a, b, c".
template <class... Values>
std::string listOf(const Values&... values) {
  return join(std::array<std::string, sizeof...(Values)>{literal(values)...}, ", ");
}
/// "{a, b, c}".
template <class... Values>
std::string braced(const Values&... values) {
  return "{" + listOf(values...) + "}";
}
/// "/*name=*/value".
template <class Value>
std::string named(std::string_view name, const Value& value) {
  return fmt::format("/*{}=*/{}", name, literal(value));
}

/// Breaks a line of code after its commas, and indents the rest further.
std::string wrapped(std::string_view line, std::size_t indent);

}  // namespace passlens::engine::emitter
