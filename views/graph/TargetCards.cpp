#include "views/graph/TargetCards.h"

#include <set>

#include <fmt/core.h>

#include "core/ir/Naming.h"
#include "core/support/Text.h"
#include "views/Theme.h"

namespace passlens::views {
namespace {

constexpr QRgb kDelegatedColour = 0x1f7f8c;
constexpr QRgb kHostColour = 0x9a6a12;
constexpr QRgb kRejectedColour = 0xc0392b;

/// A row for each line of the text. The panel has what does not fit.
void addWrappedRows(Card& card, std::string key, std::string_view text) {
  constexpr std::size_t kLineLength = 40;
  constexpr int kMostLines = 4;
  for (int line = 1; !text.empty(); ++line) {
    const bool isLast = line == kMostLines || text.size() <= kLineLength;
    const std::size_t end = isLast ? text.size() : text.find(' ', std::min(text.rfind(' ', kLineLength), kLineLength));
    card.rows.push_back({std::exchange(key, {}), shortened(text.substr(0, end), kLineLength)});
    text.remove_prefix(end < text.size() ? end + 1 : text.size());
  }
}

}  // namespace

std::unordered_map<BlockId, Band> showTargetOnCards(Scene& scene, const engine::TargetReport& report) {
  std::map<EntityRef, Card> cards;
  for (const Card& card : scene.cards) {
    if (card.entity.kind != EntityKind::Instr) continue;
    // Made anew, without the rows that tell of PassLens's own lowering.
    Card& own = cards[card.entity] =
        makeCard(scene.model, scene.moduleCards->wired.graph, GraphView::Op, {}, card.entity);
    own.colour = colourOf(OpCategory::Other);
    own.mark = card.mark;
  }
  const auto cardAt = [&](const Location& where) {
    const auto found = where.module == scene.module ? cards.find(where.entity) : cards.end();
    return found == cards.end() ? nullptr : &found->second;
  };

  std::unordered_map<BlockId, Band> bands;
  const bool hasOnePlace = report.takesAll && report.partitions.size() == 1;
  for (const engine::Partition& partition : report.partitions) {
    if (partition.module != scene.module) continue;
    const BlockId phase{static_cast<std::uint32_t>(bands.size())};
    const QRgb colour = partition.isDelegated || hasOnePlace ? kDelegatedColour : kHostColour;
    bands[phase] = {{}, fmt::format("part {} · {}", phase.value, partition.place), colour};
    for (const InstrId instr : partition.instrs) {
      Card* card = cardAt({partition.module, instr});
      if (!card) continue;
      card->phase = phase;
      card->colour = colour;
      card->rows.push_back({"runs on", partition.place});
      card->keywords += lowerCase(partition.place) + '\n';
    }
  }
  for (const Location& stranded : report.stranded) {
    if (Card* card = cardAt(stranded)) addWrappedRows(*card, "because", "its partition is not delegated");
  }
  std::set<std::pair<const Card*, std::string>> namedInside;
  for (const engine::Rejection& rejection : report.rejected) {
    if (rejection.instr.module != scene.module) continue;
    // An operator that computes a constant has no card, but is drawn inside that of the constant's reader.
    const int shownIn = scene.model.contains(rejection.instr) ? scene.cardFor(rejection.instr.entity) : -1;
    Card* card = shownIn < 0 ? nullptr : cardAt({scene.module, scene.cards[shownIn].entity});
    if (!card) continue;
    std::string reason = rejection.reason;
    if (card->entity == rejection.instr.entity) {
      card->colour = kRejectedColour;
    } else {
      reason = fmt::format("{}, in a constant: {}",
                           instrName(scene.model[scene.module], rejection.instr.entity.as<Instr>()), reason);
      if (!namedInside.emplace(card, reason).second) continue;
    }
    card->keywords += "rejected\n" + lowerCase(reason) + '\n';
    addWrappedRows(*card, "rejected", reason);
  }

  for (auto& [entity, card] : cards) {
    card.size = metrics::sizeOf(card);
    scene.cards.pointers[scene.cardOf[entity]] =
        scene.ownCards.emplace_back(std::make_shared<Card>(std::move(card))).get();
  }
  return bands;
}

}  // namespace passlens::views
