#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

namespace passlens {

/// Valid UTF-8 on one line: control characters and invalid bytes become escapes such as \n and \xff.
std::string printable(std::string_view bytes);

/// As printable(), in double quotes, with quotes and backslashes escaped too, so that the bytes can be recovered.
std::string quote(std::string_view bytes);

std::string hex(std::string_view bytes);

/// The shortest text that reads back as the same float. It never looks like an integer.
std::string floatText(float value);

/// "912 B", "3.4 MB".
std::string sizeText(std::uint64_t bytes);

/// "912", "301 M".
std::string countText(std::uint64_t count);

/// "1 operator", "2 operators".
std::string counted(std::uint64_t count, std::string_view noun);

std::string join(std::span<const std::string> parts, std::string_view separator);

template <class Range, class ToText>
std::string join(const Range& items, std::string_view separator, ToText toText) {
  std::string text;
  bool first = true;
  for (const auto& item : items) {
    if (!first) text += separator;
    first = false;
    text += toText(item);
  }
  return text;
}

}  // namespace passlens
