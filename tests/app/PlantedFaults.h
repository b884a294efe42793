#pragma once

#include <map>
#include <string>

#include <fmt/core.h>

namespace passlens::test {

/// The text of a long chain. Some operators are given by their index, as in
/// "Sub(%in, %half)", where %in is the result of the one before, %x the input and %half a constant.
inline std::string chainWith(const std::map<int, std::string>& planted, int length) {
  std::string text = "module { input %x: f32[1,8] object %half: f32[1,8] = [0.5, ...]\n";
  std::string last = "%x";
  for (int index = 0; index < length; ++index) {
    std::string call = planted.contains(index) ? planted.at(index) : index % 2 ? "Sin(%in)" : "Add(%in, %x)";
    if (const std::size_t at = call.find("%in"); at != std::string::npos) call.replace(at, 3, last);
    last = fmt::format("%v{}", index);
    text += fmt::format("{}: f32[1,8] = {}\n", last, call);
    // The chain damps a change, so each planted run ends in an output.
    if (planted.contains(index + 1) || !planted.contains(index)) continue;
    text += fmt::format("output {}\n", last);
  }
  return text + fmt::format("output {} }}", last);
}

}  // namespace passlens::test
