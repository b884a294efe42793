#include "views/graph/Bands.h"

#include <fmt/core.h>

#include "views/Theme.h"

namespace passlens::views {
namespace {

/// A ghost lies with a card that it was joined to, since its own phase or scope may be gone.
void placeGhosts(const Scene& scene, std::vector<int>& bandOf) {
  const auto join = [&](int ghost, int other) {
    if (scene.cards[ghost].mark == DiffKind::Removed && bandOf[ghost] < 0) bandOf[ghost] = bandOf[other];
  };
  for (const Arrow& arrow : scene.arrows) {
    if (arrow.ghost) join(arrow.to, arrow.from);
  }
  for (auto arrow = scene.arrows.rbegin(); arrow != scene.arrows.rend(); ++arrow) {
    if (arrow->ghost) join(arrow->from, arrow->to);
  }
}

int bandOfScope(Scene& scene, int number, std::vector<int>& known) {
  constexpr std::uint32_t kScopeColour = 0x5b6b9a;
  if (number <= 0) return -1;
  if (known[number] >= 0) return known[number];
  const engine::ScopeNode& scope = (*scene.scopes.find())[number];
  const int parent = bandOfScope(scene, scope.parent, known);
  if (!scene.scopes.isFramed[number]) return parent;
  const std::string kind = scope.title.starts_with(scope.kind) ? "" : " · " + scope.kind;
  scene.bands.push_back({.title = "−  " + scope.title + kind,
                         .colour = kScopeColour,
                         .parent = parent,
                         .depth = parent < 0 ? 0 : scene.bands[parent].depth + 1,
                         .scope = number});
  return known[number] = static_cast<int>(scene.bands.size()) - 1;
}

}  // namespace

std::unordered_map<BlockId, Band> bandsOfPhases(const Module& module) {
  std::unordered_map<BlockId, Band> bands;
  for (std::size_t number = 0; const BlockId block : module.blocks()) {
    if (const std::optional<BackendId> backend = module[block].backend)
      bands[block] = {{}, fmt::format("phase {} · {}", number, nameOf(*backend)), colourOf(*backend)};
    ++number;
  }
  return bands;
}

std::vector<int> addBands(Scene& scene, const std::unordered_map<BlockId, Band>& phases) {
  const engine::ScopeTree* tree = scene.scopes.find();
  if (!tree && phases.empty()) return {};
  std::vector<int> bandOf(scene.cards.size(), -1);
  std::vector<int> byScope(scene.scopes.isFramed.size(), -1);
  std::unordered_map<BlockId, int> byPhase;
  for (int index = 0; index < std::ssize(bandOf); ++index) {
    const Card& card = scene.cards[index];
    if (card.mark == DiffKind::Removed) continue;
    if (tree) {
      bandOf[index] = bandOfScope(scene, scene.scopeOf(index), byScope);
    } else if (const auto phase = phases.find(card.phase); phase != phases.end()) {
      const auto [entry, isNew] = byPhase.try_emplace(card.phase, scene.bands.size());
      if (isNew) scene.bands.push_back(phase->second);
      bandOf[index] = entry->second;
    }
  }
  placeGhosts(scene, bandOf);
  return scene.bands.empty() ? std::vector<int>() : bandOf;
}

}  // namespace passlens::views
