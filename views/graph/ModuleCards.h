#pragma once

#include <future>
#include <stop_token>

#include "views/graph/Card.h"

namespace passlens::views {

/// Which entities of one module get a card in one view, and the wires between them.
struct WiredModule {
  WiredModule(const Module& module, GraphView shown);
  /// Another stage, in the same view. `marked` and `affected` are as for CardGraph::atStage().
  WiredModule(const Module& stage, const WiredModule& earlier, const std::vector<EntityRef>& marked,
              std::optional<EntitySet>& affected);

  /// Whether its graph and wiring are also those of that module.
  bool isWiredAs(const Module& other, GraphView otherView) const;

  GraphView view;
  CardGraph graph;
  Wiring wiring;
};

/// All cards of one module in one view, before any is folded or placed. It never changes, so any thread may read it.
struct ModuleCards {
  Model model;
  WiredModule wired;
  std::vector<std::pair<EntityRef, DiffKind>> marks;
  Cards cards;                   ///< One for each of the wiring's nodes.
  std::vector<int> markedCards;  ///< Those of them that have a mark.
  /// It owns the cards, by kind of entity and id. Stages share it but for the chunks in which they differ.
  std::array<SharedArray<SharedCard>, static_cast<std::size_t>(EntityKind::Output) + 1> store;
  /// If it is valid, the instructions have null in `cards`, and this makes the whole set when it is first asked.
  std::shared_future<std::shared_ptr<const ModuleCards>> complete;
};

using SharedModuleCards = std::shared_ptr<const ModuleCards>;

/// Making cards is most of the work of drawing a stage, so it shares those of `earlier` that would come out the same.
/// That may be null, or of any model. With `mayLeaveOut`, for a scene that shows few of them, it makes none for
/// instructions unless it has marks to show or cards to share. Throws Cancelled.
SharedModuleCards makeModuleCards(const Model& model, ModuleId module, GraphView view, const StageDiff& diff,
                                  const SharedModuleCards& earlier, const std::stop_token& stop,
                                  bool mayLeaveOut = false);

}  // namespace passlens::views
