#include "views/graph/FoldCards.h"

#include <algorithm>
#include <unordered_map>

#include <fmt/core.h>

#include "core/support/Text.h"
#include "engine/structure/ClaimGroups.h"
#include "engine/structure/Repeats.h"

namespace passlens::views {
namespace {

constexpr std::uint32_t kFoldColour = 0x475069;
constexpr std::uint32_t kIdiomColour = 0x6b5291;

bool isFoldable(const Card& card) { return card.entity.kind == EntityKind::Instr && !card.mark; }

void addFigures(Card& card, const engine::Figures& figures) {
  card.tag = counted(figures.operators, "op");
  if (figures.parameters) card.rows.push_back({countText(figures.parameters) + " params", sizeText(figures.bytes)});
  if (figures.macs) card.rows.push_back({"MACs", countText(figures.macs)});
  if (figures.milliseconds) card.rows.push_back({"time", fmt::format("{:.3f} ms", *figures.milliseconds)});
  if (figures.worstError) card.rows.push_back({"worst error", fmt::format("{:.2g}", *figures.worstError)});
}

/// A class would mostly repeat the name that the author chose, unless that is only a number.
std::string badgeOf(const engine::ScopeNode& scope) {
  const bool isNumbered = scope.title.find_last_not_of("0123456789") + 1 < scope.title.size();
  const bool saysMore = scope.isIdiom || isNumbered || scope.kind.starts_with("×");
  return saysMore && !scope.title.starts_with(scope.kind) ? scope.kind : "";
}

/// Equal numbers for cards that look the same but for their indices and names.
std::vector<int> lookAlikeNumbers(const Scene& scene) {
  std::vector<std::string> texts;
  for (const Card& card : scene.cards) {
    std::string& text =
        texts.emplace_back(isFoldable(card) ? card.title + card.badge + card.detail : label(card.entity));
    for (const CardRow& row : card.rows) text += row.isName ? "" : row.key;
  }
  for (const Arrow& arrow : scene.arrows) texts[arrow.to] += scene.textOf(arrow);
  std::unordered_map<std::string_view, int> numbers;
  std::vector<int> result;
  result.reserve(texts.size());
  for (const std::string& text : texts) result.push_back(numbers.try_emplace(text, numbers.size()).first->second);
  return result;
}

template <class Claim>
void foldClaims(const Scene& scene, const std::vector<Id<Claim>>& claims, const ScopeFolds& folding, Folds& folds) {
  const engine::ClaimGroups<Claim> groups(scene.model, scene.module);
  for (const engine::ClaimGroup& group : groups.all()) {
    const std::string key = label(claims[group.positions[0]]);
    if (folding.opened.contains(key)) continue;
    std::vector<int> members;
    for (const std::size_t position : group.positions) {
      if (const int card = scene.cardOf[claims[position]]; !scene.cards[card].mark) members.push_back(card);
    }
    if (members.size() < 2) continue;
    for (const int member : members) folds.foldOf[member] = static_cast<int>(folds.cards.size());
    const Card& first = scene.cards[members[0]];
    folds.cards.push_back({.style = Card::Style::Terminal,
                           .colour = first.colour,
                           .title = group.title,
                           .tag = counted(members.size(), first.tag),
                           .fold = key});
  }
}

}  // namespace

// Every such fold is a run of cards in program order, so none makes a cycle.
void foldRepeats(const Scene& scene, const ScopeFolds& folding, Folds& folds) {
  constexpr int kFewestHidden = 4;
  const std::vector<int> like = lookAlikeNumbers(scene);
  for (std::vector<std::pair<int, int>> ranges{{0, static_cast<int>(like.size())}}; !ranges.empty();) {
    const auto [first, end] = ranges.back();
    ranges.pop_back();
    for (int begin = first; begin < end; ++begin) {
      const auto [period, hidden] = engine::repeatAtStart(std::span(like).subspan(begin, end - begin));
      if (hidden < kFewestHidden) continue;
      const int rest = begin + period;
      if (const std::string key = label(scene.cards[rest].entity); !folding.opened.contains(key)) {
        std::fill_n(folds.foldOf.begin() + rest, hidden, folds.cards.size());
        folds.cards.push_back({.style = Card::Style::Stack,
                               .colour = kFoldColour,
                               .phase = scene.cards[rest].phase,
                               .title = fmt::format("× {} more", hidden / period),
                               .detail = fmt::format("like the {} above", period),
                               .fold = key});
        ranges.emplace_back(begin, rest);
      }
      begin = rest + hidden - 1;
    }
  }
  if (folds.cards.empty()) return;
  const auto foldOf = [&](InstrId instr) {
    const int card = scene.cardFor(instr);
    return card < 0 ? -1 : folds.foldOf[card];
  };
  const std::vector<engine::Figures> figures =
      engine::figuresByGroup(scene.model[scene.module], folds.cards.size(), foldOf, folding.source.measurements());
  for (std::size_t fold = 0; fold < figures.size(); ++fold) addFigures(folds.cards[fold], figures[fold]);
}

void foldScopes(Scene& scene, const ScopeFolds& folding, Folds& folds) {
  const Module& module = scene.model[scene.module];
  SceneScopes& scopes = scene.scopes;
  scopes.tree = folding.source.tree.valid() ? folding.source.tree : ScopeSource::treeOf(module);
  const engine::ScopeTree& tree = scopes.tree.get();
  const std::size_t count = tree.scopes().size();
  scopes.scopeOf = tree.scopesIn(module);
  scopes.figures = folding.source.costs->figuresByScope(module, tree, scopes.scopeOf, folding.source.measurements());

  const std::vector<EntityRef>& nodes = scene.moduleCards->wired.wiring.nodes;
  std::vector<int> cards(count);
  std::vector<bool> isChanged(count);
  for (std::size_t card = 0; card < nodes.size(); ++card) {
    if (nodes[card].kind != EntityKind::Instr) continue;
    const int scope = scopes.scopeOf[nodes[card].value];
    ++cards[scope];
  }
  for (const int card : scene.moduleCards->markedCards) {
    if (nodes[card].kind == EntityKind::Instr) isChanged[scopes.scopeOf[nodes[card].value]] = true;
  }
  for (std::size_t scope = count; --scope > 0;) {
    const int parent = tree.scopes()[scope].parent;
    cards[parent] += cards[scope];
    isChanged[parent] = isChanged[parent] || isChanged[scope];
  }

  scopes.isFramed.resize(count);
  std::vector<int> foldOfScope(count, -1);
  for (int number = 1; number < std::ssize(cards); ++number) {
    const engine::ScopeNode& scope = tree[number];
    if (scope.isAlwaysOpen || cards[number] < 2) continue;
    scopes.isFramed[number] = isChanged[number] || folding.opened.contains(scope.path);
    if (scopes.isFramed[number]) continue;
    std::fill(foldOfScope.begin() + number, foldOfScope.begin() + scope.end, folds.cards.size());
    folds.cards.push_back({.style = Card::Style::Stack,
                           .colour = scope.isIdiom ? kIdiomColour : kFoldColour,
                           .title = scope.title,
                           .badge = badgeOf(scope),
                           .fold = scope.path,
                           .scope = number});
    addFigures(folds.cards.back(), scopes.figures[number]);
    number = scope.end - 1;
  }
  for (std::size_t card = 0; card < nodes.size(); ++card) {
    if (nodes[card].kind == EntityKind::Instr) folds.foldOf[card] = foldOfScope[scopes.scopeOf[nodes[card].value]];
  }
}

void foldTerminals(const Scene& scene, const ScopeFolds& folding, Folds& folds) {
  foldClaims(scene, scene.model[scene.module].inputs(), folding, folds);
  foldClaims(scene, scene.model[scene.module].outputs(), folding, folds);
}

}  // namespace passlens::views
