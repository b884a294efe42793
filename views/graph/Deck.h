#pragma once

#include <stop_token>

#include "views/graph/Card.h"
#include "views/graph/EntityIndex.h"

namespace passlens::views {

/// All cards of one module in one view, before any is folded or placed. It never changes, so any thread may read it.
struct Deck {
  Deck(Model stage, ModuleId id, GraphView shown);
  Deck(const Deck&) = delete;

  /// Whether its flow and wiring are also those of that module.
  bool isWiredAs(const Module& other, GraphView otherView) const;

  Model model;
  GraphView view;
  Flow flow;
  Wiring wiring;
  std::vector<std::pair<EntityRef, DiffKind>> marks;
  Cards cards;  ///< One for each of the wiring's nodes.
  EntityIndex cardOf;
};

using SharedDeck = std::shared_ptr<const Deck>;

/// Making cards is most of the work of drawing a stage, so it shares those of `earlier` that would come out the same.
/// That may be null, or of any model. Throws Cancelled.
SharedDeck makeDeck(const Model& model, ModuleId module, GraphView view, const StageDiff& diff,
                    const SharedDeck& earlier, const std::stop_token& stop);

}  // namespace passlens::views
