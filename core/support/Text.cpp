#include "core/support/Text.h"

#include <algorithm>
#include <array>

#include <flatbuffers/util.h>
#include <fmt/core.h>

namespace passlens {
namespace {

std::string escape(std::string_view bytes, bool quoted) {
  const auto needsBackslash = [&](char c) { return quoted && (c == '"' || c == '\\'); };
  const auto isPlain = [&](char c) { return c >= ' ' && c < 0x7f && !needsBackslash(c); };
  if (std::ranges::all_of(bytes, isPlain)) return std::string(bytes);
  const std::string terminated(bytes);  // The decoder looks ahead until a NUL.
  std::string text;
  text.reserve(bytes.size());
  for (const char* at = terminated.c_str(); at != terminated.c_str() + terminated.size();) {
    const char* next = at + 1;
    int code = static_cast<unsigned char>(*at);
    if (code >= 0x80) code = flatbuffers::FromUTF8(&(next = at));
    if (code == '\n' || code == '\t') {
      text += code == '\n' ? "\\n" : "\\t";
    } else if (code < 0x20 || (code >= 0x7f && code < 0xa0) || code == 0xfffe || code == 0xffff) {
      text += "\\x" + hex({at, 1});
      next = at + 1;
    } else {
      if (needsBackslash(*at)) text += '\\';
      text.append(at, next);
    }
    at = next;
  }
  return text;
}

std::string scaled(std::uint64_t count, std::span<const std::string_view> units) {
  auto value = static_cast<double>(count);
  std::size_t unit = 0;
  for (; value >= 999.5 && unit + 1 < units.size(); ++unit) value /= 1000;
  return fmt::format("{:.{}f}{}", value, unit > 0 && value < 99.95 ? 1 : 0, units[unit]);
}

}  // namespace

std::string printable(std::string_view bytes) { return escape(bytes, false); }

std::string quote(std::string_view bytes) { return '"' + escape(bytes, true) + '"'; }

std::string hex(std::string_view bytes) {
  constexpr std::string_view kDigits = "0123456789abcdef";
  std::string text(2 * bytes.size(), '0');
  for (std::size_t i = 0; i < bytes.size(); ++i) {
    text[2 * i] = kDigits[static_cast<unsigned char>(bytes[i]) >> 4];
    text[2 * i + 1] = kDigits[bytes[i] & 15];
  }
  return text;
}

std::string floatText(float value) {
  std::string text = fmt::format("{}", value);
  if (text.find_first_of(".en") == std::string::npos) text += ".0";
  return text;
}

std::string sizeText(std::uint64_t bytes) {
  constexpr std::array<std::string_view, 5> kUnits{" B", " kB", " MB", " GB", " TB"};
  return scaled(bytes, kUnits);
}

std::string countText(std::uint64_t count) {
  constexpr std::array<std::string_view, 5> kUnits{"", " k", " M", " G", " T"};
  return scaled(count, kUnits);
}

std::string counted(std::uint64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::string join(std::span<const std::string> parts, std::string_view separator) {
  return join(parts, separator, [](std::string_view part) { return part; });
}

}  // namespace passlens
