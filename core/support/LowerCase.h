#pragma once

#include <string>
#include <string_view>

namespace passlens {

/// Of ASCII letters only, in any locale.
inline std::string lowerCase(std::string_view text) {
  std::string lower(text);
  for (char& c : lower) c = c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c;
  return lower;
}

}  // namespace passlens
