// The three kinds of fold.
#pragma once

#include "views/graph/Scene.h"

namespace passlens::views {

/// Which cards of an unfolded scene are put away, and behind what.
struct Folds {
  explicit Folds(const Scene& scene) : foldOf(scene.cards.size(), -1) {}

  std::vector<Card> cards;  ///< They have no entity or size yet.
  std::vector<int> foldOf;  ///< By card of the scene; -1 if it stays on view.
};

/// The first copy of a repeated block stays on view, and one card stands for the rest.
void foldRepeats(const Scene& scene, const ScopeFolds& folding, Folds& folds);
/// Also fills in the scene's `scopes`.
void foldScopes(Scene& scene, const ScopeFolds& folding, Folds& folds);
/// Many inputs or outputs that differ only in their numbers, such as those of a KV cache.
void foldTerminals(const Scene& scene, const ScopeFolds& folding, Folds& folds);

}  // namespace passlens::views
