#include "engine/structure/Repeats.h"

#include <algorithm>

namespace passlens::engine {

Repeat repeatAtStart(std::span<const int> items) {
  constexpr int kLongestBlock = 2048;
  Repeat best;
  for (int length = 1; length <= std::min(kLongestBlock, static_cast<int>(items.size()) / 2); ++length) {
    if (items[0] != items[length] || (best.period && length % best.period == 0 && length <= best.copied)) continue;
    const auto matched = std::mismatch(items.begin() + length, items.end(), items.begin()).second - items.begin();
    const int copied = static_cast<int>(matched) / length * length;
    if (copied > best.copied) best = {length, copied};
  }
  return best;
}

}  // namespace passlens::engine
