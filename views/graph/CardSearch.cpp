#include "views/graph/CardSearch.h"

#include <QRegularExpression>
#include <algorithm>

#include "core/support/Error.h"
#include "views/Theme.h"

namespace passlens::views {
namespace {

bool isDigitAt(std::string_view text, std::size_t at) { return at < text.size() && text[at] >= '0' && text[at] <= '9'; }

/// As it would stand among a card's keywords.
std::string keywordFor(QString word) {
  static const QRegularExpression kExtents(R"(^[\d?]+([x×][\d?]+)+$)");
  static const QRegularExpression kIndex(R"(^(#|%)\d+$)");
  if (kExtents.match(word).hasMatch()) word.replace('x', ',').replace(u'×', ',');
  if (kIndex.match(word).hasMatch()) word += '\n';
  return lowerCase(word.toStdString());
}

/// With `wholeNumber`, `layer.1` is not found in `layer.12`.
bool hasWord(std::string_view text, std::string_view word, bool wholeNumber) {
  std::size_t at = text.find(word);
  while (wholeNumber && at != std::string_view::npos && isDigitAt(text, at + word.size())) at = text.find(word, at + 1);
  return at != std::string_view::npos;
}

void intersect(std::vector<bool>& cards, const std::vector<bool>& others) {
  for (std::size_t card = 0; card < cards.size(); ++card) cards[card] = cards[card] && others[card];
}

bool hasAny(const std::vector<bool>& cards) { return std::find(cards.begin(), cards.end(), true) != cards.end(); }

/// It searches the cards as they were before any was folded, and then the ghosts.
class CardSearcher {
public:
  CardSearcher(const Scene& scene, const std::stop_token& stop)
      : scene_(scene),
        stop_(stop),
        cards_(scene.unfolded ? scene.unfolded->cards : scene.cards),
        arrows_(scene.unfolded ? scene.unfolded->arrows : scene.arrows) {
    if (!scene.unfolded) return;
    if (scene.moduleCards->complete.valid()) cards_ = scene.moduleCards->complete.get()->cards;
    for (const int card : scene.changed) {
      if (scene.cards[card].mark == DiffKind::Removed) cards_.pointers.push_back(&scene.cards[card]);
    }
  }

  Matches find(const QString& query) const {
    const QString whole = query.trimmed();
    const QStringList terms = whole.startsWith('/') ? QStringList(whole) : whole.split('>', Qt::SkipEmptyParts);
    const std::vector<bool> found = terms.size() < 2 ? matchTerm(terms.value(0).trimmed(), false) : matchChain(terms);
    Matches matches{.byCard = std::vector<bool>(scene_.cards.size())};
    for (std::size_t index = 0; index < found.size(); ++index) {
      const int card = found[index] ? scene_.cardOf[cards_[index].entity] : -1;
      if (card < 0) continue;
      matches.byCard[card] = true;
      matches.entities.push_back(cards_[index].entity);
    }
    std::ranges::stable_sort(matches.entities, {},
                             [&](EntityRef entity) { return scene_.geometry.boxes[scene_.cardOf[entity]].top(); });
    return matches;
  }

private:
  template <class Test>
  std::vector<bool> cardsWhere(Test test) const {
    std::vector<bool> matches;
    matches.reserve(cards_.size());
    for (const Card& card : cards_) {
      throwIfStopped(stop_);
      matches.push_back(test(card));
    }
    return matches;
  }

  std::vector<bool> matchWord(const std::string& word, bool wholeNumber) const {
    // A scope gives its name to all within it. Titles such as `Add #3 … Add #9` would match too much.
    const engine::ScopeTree* tree = scene_.scopes.find();
    std::vector<bool> isNamed;
    for (const engine::ScopeNode& scope : tree ? tree->scopes() : std::span<const engine::ScopeNode>()) {
      const bool isRange = scope.path.find("…") != std::string::npos;
      isNamed.push_back((scope.parent >= 0 && isNamed[scope.parent]) ||
                        hasWord(lowerCase(isRange ? scope.kind : scope.path + '\n' + scope.kind), word, wholeNumber));
    }
    return cardsWhere([&](const Card& card) {
      const bool hasScope = tree && card.entity.kind == EntityKind::Instr && card.mark != DiffKind::Removed;
      return (hasScope && isNamed[scene_.scopes.scopeOf[card.entity.value]]) ||
             hasWord(card.keywords, word, wholeNumber);
    });
  }

  /// A number at its end is taken whole, and the long names from PyTorch are passed over, unless nothing matches then.
  std::vector<bool> matchWord(const std::string& word) const {
    const bool endsInNumber = isDigitAt(word, word.size() - 1);
    std::vector<bool> matches = matchWord(word, endsInNumber);
    if (endsInNumber && !hasAny(matches)) matches = matchWord(word, false);
    if (hasAny(matches)) return matches;
    return cardsWhere([&](const Card& card) { return hasWord(card.longNames, word, false); });
  }

  /// Empty if no name has the two together.
  std::vector<bool> matchNumbered(const std::string& word, const std::string& number) const {
    if (number.find_first_not_of("0123456789") != std::string::npos) return {};
    for (const char* joint : {".", "_", "", " "}) {
      if (std::vector<bool> matches = matchWord(word + joint + number, true); hasAny(matches)) return matches;
    }
    return {};
  }

  std::vector<bool> matchTerm(const QString& term, bool titleOnly) const {
    if (term.size() > 2 && term.startsWith('/') && term.endsWith('/')) {
      const QRegularExpression pattern(term.mid(1, term.size() - 2),
                                       QRegularExpression::CaseInsensitiveOption | QRegularExpression::MultilineOption);
      require(pattern.isValid(), "{}", pattern.errorString().toStdString());
      return cardsWhere([&](const Card& card) { return pattern.match(qt(card.keywords)).hasMatch(); });
    }
    std::vector<std::string> words;
    for (const QString& word : term.split(' ', Qt::SkipEmptyParts)) words.push_back(keywordFor(word));
    if (titleOnly) {
      return cardsWhere([&](const Card& card) {
        const std::string title = lowerCase(card.title);
        return std::ranges::all_of(words, [&](const std::string& word) { return title.starts_with(word); });
      });
    }
    std::vector<bool> matches(cards_.size(), true);
    for (std::size_t index = 0; index < words.size(); ++index) {
      const std::vector<bool> numbered =
          index + 1 < words.size() ? matchNumbered(words[index], words[index + 1]) : std::vector<bool>();
      intersect(matches, numbered.empty() ? matchWord(words[index]) : numbered);
      if (!numbered.empty()) ++index;
    }
    return matches;
  }

  /// The cards one arrow on from those in `from`. The cards of objects and bags are passed through.
  std::vector<bool> follow(const std::vector<bool>& from, bool forwards) const {
    const auto isValue = [&](int card) {
      return cards_[card].entity.kind == EntityKind::Object || cards_[card].entity.kind == EntityKind::Bag;
    };
    std::vector<bool> reached(from.size());
    for (const bool throughValues : {false, true, true}) {
      for (const Arrow& arrow : arrows_) {
        const auto [near, far] = forwards ? std::pair(arrow.from, arrow.to) : std::pair(arrow.to, arrow.from);
        if (!arrow.ghost && (throughValues ? reached[near] && isValue(near) : from[near])) reached[far] = true;
      }
    }
    return reached;
  }

  /// Keeps the matches that continue a chain, then those from which it can be finished.
  std::vector<bool> matchChain(const QStringList& terms) const {
    std::vector<std::vector<bool>> links;
    for (const QString& term : terms) {
      std::vector<bool> matches = matchTerm(term.trimmed(), true);
      if (!links.empty()) intersect(matches, follow(links.back(), true));
      links.push_back(std::move(matches));
    }
    std::vector<bool> found = links.back();
    for (std::size_t link = links.size() - 1; link-- > 0;) {
      intersect(links[link], follow(links[link + 1], false));
      for (std::size_t card = 0; card < found.size(); ++card) found[card] = found[card] || links[link][card];
    }
    return found;
  }

  const Scene& scene_;
  const std::stop_token& stop_;
  Cards cards_;
  const std::vector<Arrow>& arrows_;
};

}  // namespace

Matches findMatches(const Scene& scene, const QString& query, const std::stop_token& stop) {
  return CardSearcher(scene, stop).find(query);
}

}  // namespace passlens::views
