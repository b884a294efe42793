// Every fold is a run of cards in program order, so no fold makes a cycle.
#include "views/graph/ScopeFolds.h"

#include <algorithm>
#include <unordered_map>

#include <fmt/core.h>

#include "core/ir/Queries.h"
#include "views/graph/SceneQueries.h"

namespace passlens::views {
namespace {

struct Range {
  int begin = 0;
  int end = 0;

  int size() const { return end - begin; }
};

struct Fold {
  Range cards;
  std::string key;
  std::string title;
  std::string detail;
};

bool isFoldable(const Card& card) { return card.entity.kind == EntityKind::Instr && !card.mark; }

/// Equal numbers for cards that look the same but for their indices.
std::vector<int> lookAlikeNumbers(const Scene& scene) {
  std::vector<std::string> texts;
  for (const Card& card : scene.cards) {
    std::string& text =
        texts.emplace_back(isFoldable(card) ? card.title + card.badge + card.detail : label(card.entity));
    for (const CardRow& row : card.rows) text += row.key;
  }
  for (const Arrow& arrow : scene.arrows) texts[arrow.to] += scene.textOf(arrow);
  std::unordered_map<std::string_view, int> numbers;
  std::vector<int> result;
  result.reserve(texts.size());
  for (const std::string& text : texts) result.push_back(numbers.try_emplace(text, numbers.size()).first->second);
  return result;
}

/// The first copy of a repeated block stays on view, and one card stands for the rest.
std::vector<Fold> foldRepeats(const Scene& scene, const ScopeFolds& folding) {
  constexpr int kLongestBlock = 2048;
  constexpr int kFewestHidden = 4;
  const std::vector<int> like = lookAlikeNumbers(scene);
  std::vector<Fold> folds;
  for (std::vector<Range> ranges{{0, static_cast<int>(like.size())}}; !ranges.empty();) {
    const Range range = ranges.back();
    ranges.pop_back();
    for (int begin = range.begin; begin < range.end; ++begin) {
      int period = 0;
      int hidden = 0;
      for (int length = 1; length <= std::min(kLongestBlock, (range.end - begin) / 2); ++length) {
        if (like[begin] != like[begin + length] || (period && length % period == 0 && length <= hidden)) continue;
        const auto first = like.begin() + begin;
        const auto matched = std::mismatch(first + length, like.begin() + range.end, first).second - first;
        const int copied = static_cast<int>(matched) / length * length;
        if (copied > hidden) std::tie(period, hidden) = std::pair(length, copied);
      }
      if (hidden < kFewestHidden) continue;
      const Range rest{begin + period, begin + period + hidden};
      const std::string key = label(scene.cards[rest.begin].entity);
      if (!folding.opened.contains(key)) {
        folds.push_back(
            {rest, key, fmt::format("× {} more", hidden / period), fmt::format("like the {} above", period)});
        ranges.push_back({begin, rest.begin});
      }
      begin = rest.end - 1;
    }
  }
  return folds;
}

/// The name of a card's result. Converters join the names of fused operators with semicolons.
std::string_view nameIn(const Scene& scene, const Card& card) {
  const Module& module = scene.model[scene.module];
  if (!isFoldable(card)) return {};
  const std::vector<ObjectId> results = objectsWritten(module, card.entity.as<Instr>());
  const Object* result = results.empty() ? nullptr : module.find(results[0]);
  return result ? std::string_view(result->name).substr(0, result->name.find(';')) : std::string_view();
}

std::vector<Fold> foldScopes(const Scene& scene, const ScopeFolds& folding) {
  std::vector<std::string_view> names;
  names.reserve(scene.cards.size());
  for (const Card& card : scene.cards) names.push_back(nameIn(scene, card));
  std::vector<std::string_view> sorted = names;
  std::erase(sorted, std::string_view());
  std::ranges::sort(sorted);

  std::vector<Fold> folds;
  std::vector<std::pair<Range, std::size_t>> ranges{{{0, static_cast<int>(names.size())}, 0}};
  while (!ranges.empty()) {
    const auto [range, prefix] = ranges.back();
    ranges.pop_back();
    for (Range run{range.begin, range.begin}; (run.begin = run.end++) < range.end;) {
      const std::size_t slash = names[run.begin].find('/', prefix);
      if (slash == std::string_view::npos) continue;
      const std::string_view scope = names[run.begin].substr(0, slash + 1);
      while (run.end < range.end && names[run.end].starts_with(scope)) ++run.end;
      if (run.size() < 2) continue;
      // A scope that holds most of the graph would hide it all.
      const auto isInScope = [&](std::string_view name) { return name.starts_with(scope); };
      const auto inScope = std::ranges::lower_bound(sorted, scope);
      const bool holdsMost =
          (std::partition_point(inScope, sorted.end(), isInScope) - inScope) * 2 > std::ssize(sorted);
      if (holdsMost || folding.opened.contains(std::string(scope))) {
        ranges.emplace_back(run, scope.size());
      } else {
        folds.push_back({run, std::string(scope), nameText(scope.substr(prefix, slash - prefix))});
      }
    }
  }
  return folds;
}

Card cardFor(const Fold& fold, std::span<const Card* const> members) {
  constexpr std::size_t kMostKinds = 3;
  constexpr std::uint32_t kFoldColour = 0x475069;
  Card card{.entity = members[0]->entity,
            .style = Card::Style::Stack,
            .colour = kFoldColour,
            .phase = members[0]->phase,
            .title = fold.title,
            .tag = fmt::format("{} operators", members.size()),
            .detail = fold.detail,
            .keywords = lowerCase(fold.title) + '\n',
            .fold = fold.key};
  std::map<std::string, int> counts;
  for (const Card* member : members) {
    ++counts[member->title];
    card.keywords += member->keywords;
  }
  std::vector<std::pair<std::string, int>> kinds(counts.begin(), counts.end());
  std::ranges::stable_sort(kinds, std::greater(), [](const auto& kind) { return kind.second; });
  for (std::size_t kind = 0; kind < std::min(kMostKinds, kinds.size()); ++kind) {
    card.rows.push_back({kinds[kind].first, std::to_string(kinds[kind].second)});
  }
  card.size = metrics::sizeOf(card);
  return card;
}

}  // namespace

void foldCards(Scene& scene, const ScopeFolds& folding) {
  if (folding.by == ScopeFolds::By::Nothing || rulesOf(scene.view).showsValues()) return;
  std::vector<Fold> folds =
      folding.by == ScopeFolds::By::Repeats ? foldRepeats(scene, folding) : foldScopes(scene, folding);
  std::ranges::sort(folds, {}, [](const Fold& fold) { return fold.cards.begin; });

  std::vector<const Card*> cards;
  std::vector<int> renumbered;
  for (auto fold = folds.begin(); renumbered.size() < scene.cards.size();) {
    const std::span<const Card* const> rest = std::span(scene.cards.pointers).subspan(renumbered.size());
    const bool isFolded = fold != folds.end() && fold->cards.begin == renumbered.size();
    const int count = isFolded ? fold->cards.size() : 1;
    renumbered.insert(renumbered.end(), count, static_cast<int>(cards.size()));
    if (isFolded) scene.ownCards.push_back(std::make_shared<const Card>(cardFor(*fold++, rest.first(count))));
    cards.push_back(isFolded ? scene.ownCards.back().get() : rest[0]);
  }
  scene.cards.pointers = std::move(cards);
  scene.cardOf.renumber(renumbered);

  std::set<std::tuple<int, int, EntityRef>> joined;
  for (Arrow& arrow : std::exchange(scene.arrows, {})) {
    arrow.from = renumbered[arrow.from];
    arrow.to = renumbered[arrow.to];
    const bool endsInFold = !scene.cards[arrow.to].fold.empty();
    if (endsInFold && (arrow.from == arrow.to || !joined.emplace(arrow.from, arrow.to, arrow.entity).second)) continue;
    scene.arrows.push_back(arrow);
  }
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
