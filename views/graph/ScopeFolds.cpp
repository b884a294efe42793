#include "views/graph/ScopeFolds.h"

#include <algorithm>
#include <unordered_set>

#include "views/graph/FoldCards.h"
#include "views/graph/SceneQueries.h"

namespace passlens::views {

std::shared_future<engine::ScopeTree> ScopeSource::treeOf(const Module& module) {
  return std::async(std::launch::deferred, [module] { return engine::ScopeTree(module); });
}

void foldCards(Scene& scene, const ScopeFolds& folding) {
  if (folding.by == ScopeFolds::By::Nothing || rulesOf(scene.view).showsValues()) return;
  Folds folds(scene);
  folding.by == ScopeFolds::By::Repeats ? foldRepeats(scene, folding, folds) : foldScopes(scene, folding, folds);
  foldTerminals(scene, folding, folds);

  const Unfolded& unfolded =
      scene.unfolded.emplace(Unfolded{std::exchange(scene.cards, {}), std::exchange(scene.arrows, {})});
  const WiredModule& wired = scene.moduleCards->wired;
  const auto keep = [&](Card card) {
    return scene.ownCards.emplace_back(std::make_shared<Card>(std::move(card))).get();
  };
  std::vector<int> cardOfFold(folds.cards.size(), -1);
  std::vector<int> renumbered(unfolded.cards.size());
  for (std::size_t index = 0; index < renumbered.size(); ++index) {
    const int fold = folds.foldOf[index];
    renumbered[index] = static_cast<int>(scene.cards.size());
    if (fold < 0) {
      const Card* made = unfolded.cards.pointers[index];
      scene.cards.pointers.push_back(
          made ? made : keep(makeCard(scene.model, wired.graph, scene.view, {}, wired.wiring.nodes[index])));
    } else if (cardOfFold[fold] >= 0) {
      renumbered[index] = cardOfFold[fold];
    } else {
      cardOfFold[fold] = renumbered[index];
      Card& card = folds.cards[fold];
      card.entity = wired.wiring.nodes[index];
      card.size = metrics::sizeOf(card);
      scene.cards.pointers.push_back(keep(std::move(card)));
    }
  }
  scene.cardOf.renumber(renumbered);

  // One arrow stands for all that a fold exchanges with another card.
  std::unordered_set<std::size_t> joined;
  for (Arrow arrow : unfolded.arrows) {
    const bool touchesFold = folds.foldOf[arrow.from] >= 0 || folds.foldOf[arrow.to] >= 0;
    arrow.from = renumbered[arrow.from];
    arrow.to = renumbered[arrow.to];
    if (touchesFold && (arrow.from == arrow.to || !joined.insert(arrow.from * scene.cards.size() + arrow.to).second))
      continue;
    scene.arrows.push_back(arrow);
  }
}

std::vector<std::string> foldsAround(const Scene& scene, EntityRef entity) {
  entity = scene.nearestShown(entity);
  const int card = scene.cardOf[entity];
  if (card < 0 || scene.cards[card].fold.empty()) return {};
  if (scene.cards[card].scope < 0) return {scene.cards[card].fold};
  const engine::ScopeTree& tree = *scene.scopes.find();
  std::vector<std::string> folds;
  for (int scope = scene.scopes.scopeOf[entity.value]; scope > 0; scope = tree[scope].parent)
    folds.push_back(tree[scope].path);
  return folds;
}

void isolateCards(Scene& scene, const Isolation& isolation) {
  const int root = scene.cardFor(isolation.root);
  if (root < 0) return;
  const std::vector<bool> kept = relatives(scene, root, isolation.descendants ? Direction::Down : Direction::Up);
  std::vector<int> renumbered;
  for (const Card* card : std::exchange(scene.cards.pointers, {})) {
    const bool isKept = kept[renumbered.size()];
    renumbered.push_back(isKept ? static_cast<int>(scene.cards.size()) : -1);
    if (isKept) scene.cards.pointers.push_back(card);
  }
  scene.hiddenCards = kept.size() - scene.cards.size();
  scene.cardOf.renumber(renumbered);
  std::erase_if(scene.arrows, [&](const Arrow& arrow) { return !kept[arrow.from] || !kept[arrow.to]; });
  for (Arrow& arrow : scene.arrows) {
    arrow.from = renumbered[arrow.from];
    arrow.to = renumbered[arrow.to];
  }
}

}  // namespace passlens::views
