#pragma once

#include <future>
#include <optional>
#include <set>
#include <string>

#include "engine/structure/ScopeFigures.h"

namespace passlens::views {

struct Scene;

/// One entity with only its ancestors, or only its descendants.
struct Isolation {
  EntityRef root;
  bool descendants = false;
};

/// What the folds and the tables of scopes are made from, beside the stage. Any thread may use a copy.
struct ScopeSource {
  /// The tree is made by whoever first needs it.
  static std::shared_future<engine::ScopeTree> treeOf(const Module& module);

  std::shared_future<engine::ScopeTree> tree;  ///< Without one, a scene has that of its own stage.
  std::shared_ptr<const engine::RunResult> run;
  std::shared_ptr<const std::map<Location, double>> errors;
  std::shared_ptr<engine::CostTracker> costs = std::make_shared<engine::CostTracker>();

  engine::Measurements measurements() const { return {run.get(), errors.get()}; }
};

/// How instructions are put away behind single cards, in the views where values have no cards.
struct ScopeFolds {
  enum class By { Nothing, Repeats, Scope };

  By by = By::Nothing;
  std::set<std::string> opened;        ///< Values of Card::fold that the user has unfolded.
  std::optional<Isolation> isolation;  ///< In any view.
  ScopeSource source;
};

/// Replaces cards and arrows of a scene that is not yet laid out. A card that the diff marks is never put away.
void foldCards(Scene& scene, const ScopeFolds& folding);

/// Drops the other cards of such a scene; none if the root has no card.
void isolateCards(Scene& scene, const Isolation& isolation);

/// The values of Card::fold that have to be opened for an entity to come into view.
std::vector<std::string> foldsAround(const Scene& scene, EntityRef entity);

}  // namespace passlens::views
