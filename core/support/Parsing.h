// Small steps in reading what users type.
#pragma once

#include <charconv>
#include <optional>
#include <string_view>
#include <vector>

namespace passlens {

std::string_view withoutByteOrderMark(std::string_view text);

std::string_view trimmed(std::string_view text);

/// Lines end in LF, CRLF or CR. A byte order mark is no part of the first.
std::vector<std::string_view> linesOf(std::string_view text);

/// The parts between runs of any of the separators.
std::vector<std::string_view> split(std::string_view text, std::string_view separators);

/// Nothing unless the whole text is a number that the type holds.
template <class T>
std::optional<T> wholeNumber(std::string_view text) {
  T value{};
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  return error == std::errc() && end == text.data() + text.size() ? std::optional(value) : std::nullopt;
}

}  // namespace passlens
