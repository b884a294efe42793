// Questions about a whole scene. Each takes time in proportion to its size.
#pragma once

#include "views/graph/Activations.h"
#include "views/graph/Scene.h"

namespace passlens::views {

/// By card: whether it matches. All words must occur in a card's names, types, shapes or attributes; `#7` is an index
/// in the file, `/text/` a regular expression, and `a > b` a chain of cards that feed each other.
/// Throws InvalidInput for a faulty regular expression.
std::vector<bool> findCards(const Scene& scene, const QString& query);

enum class Direction { Up, Down, Left, Right };

/// By card: whether it is `card`, or an ancestor (Up) or descendant (Down) of it.
std::vector<bool> relatives(const Scene& scene, int card, Direction direction);

/// The nearest card along an arrow (Up, Down) or in the same row (Left, Right); -1 if there is none.
int neighbourOf(const Scene& scene, int card, Direction direction);

enum class Measure { Category, Macs, Bytes, Time, Range, Error };

struct Heat {
  std::vector<float> byCard;  ///< From 0 to 1.
  std::string highest;        ///< What 1 stands for.
};

/// Empty for Measure::Category. Times, ranges and errors are looked up in `measured`. An infinite one is hottest.
Heat measureCards(const Scene& scene, Measure measure, const Amounts& measured);

}  // namespace passlens::views
