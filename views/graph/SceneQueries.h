// Questions about a whole scene. Each takes time in proportion to its size.
#pragma once

#include <map>

#include "views/graph/Scene.h"

namespace passlens::views {

enum class Direction { Up, Down, Left, Right };

/// By card: whether it is `card`, or an ancestor (Up) or descendant (Down) of it.
std::vector<bool> relatives(const Scene& scene, int card, Direction direction);

/// The nearest card along an arrow (Up, Down) or in the same row (Left, Right); -1 if there is none.
int neighbourOf(const Scene& scene, int card, Direction direction);

/// The place in a ring that follows or precedes `current`, which is `size` if there is none yet.
inline std::size_t following(std::size_t current, std::size_t size, bool forwards) {
  if (current == size) return forwards ? 0 : size - 1;
  return (current + (forwards ? 1 : size - 1)) % size;
}

/// The instructions that some cards stand for, in no order: all those of a fold, and none for a ghost.
std::vector<InstrId> instrsOf(const Scene& scene, const std::vector<int>& cards);

using Amounts = std::map<Location, double>;

enum class Measure { Category, Macs, Bytes, Time, Range, Error, Precision };

struct Heat {
  std::vector<float> byCard;  ///< From 0 to 1.
  std::string highest;        ///< What 1 stands for.
  std::string lowest = "0";
  std::vector<std::pair<std::string, float>> levels = {};  ///< If it has only these, the legend names each.
};

/// Numbers that were worked out elsewhere. A card without one is coolest, and a NaN is hottest.
struct OutsideColours {
  std::string title;
  Amounts amounts;  ///< By instruction, or by object or bag for those views. A fold takes the hottest within it.
  std::string unit;
  bool lowIsHot = false;  ///< The scale then runs from the greatest number to the least, and not from 0.
};

/// Empty for Measure::Category. Times, ranges and errors are looked up in `measured`. An infinite one is hottest.
Heat measureCards(const Scene& scene, Measure measure, const Amounts& measured);
Heat measureCards(const Scene& scene, const OutsideColours& colours);

}  // namespace passlens::views
