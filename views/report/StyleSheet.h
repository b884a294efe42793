#pragma once

#include <string>

namespace passlens::views::html {

/// In the window's light colours, or its dark ones on a screen whose reader prefers those.
std::string styleSheet();

}  // namespace passlens::views::html
