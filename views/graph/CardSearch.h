#pragma once

#include "views/graph/Scene.h"

class QString;

namespace passlens::views {

struct Matches {
  std::vector<EntityRef> entities;  ///< From the top down. Those within a fold count one by one.
  std::vector<bool> byCard;         ///< Whether it matches, or holds a match.
};

/// All words must occur in a card's names, types, shapes, attributes or scopes; `#7` is an index in the file, `/text/`
/// a regular expression, and `a > b` a chain of cards that feed each other. `layer 3` means `layer.3` if there is such
/// a thing. Throws InvalidInput for a faulty regular expression, and Cancelled.
Matches findMatches(const Scene& scene, const QString& query, const std::stop_token& stop = {});

}  // namespace passlens::views
