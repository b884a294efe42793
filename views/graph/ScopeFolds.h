#pragma once

#include <optional>
#include <set>
#include <string>

#include "core/support/Id.h"

namespace passlens::views {

struct Scene;

/// One entity with only its ancestors, or only its descendants.
struct Isolation {
  EntityRef root;
  bool descendants = false;
};

/// How runs of instructions are put away behind single cards, in the views where values have no cards.
struct ScopeFolds {
  enum class By { Nothing, Repeats, Scope };

  By by = By::Nothing;
  std::set<std::string> opened;        ///< Values of Card::fold that the user has unfolded.
  std::optional<Isolation> isolation;  ///< In any view.
};

/// Replaces cards and arrows of a scene that is not yet laid out. A card that the diff marks is never put away.
void foldCards(Scene& scene, const ScopeFolds& folding);

/// Drops the other cards of such a scene; none if the root has no card.
void isolateCards(Scene& scene, const Isolation& isolation);

}  // namespace passlens::views
