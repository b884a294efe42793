#pragma once

#include <span>

namespace passlens::engine {

struct Repeat {
  int period = 0;
  int copied = 0;  ///< How many items after the first period are whole copies of it.
};

/// The block at the start of the list whose copies reach furthest. Equal numbers stand for items that look alike.
Repeat repeatAtStart(std::span<const int> items);

}  // namespace passlens::engine
