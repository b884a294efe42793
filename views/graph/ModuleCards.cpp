#include "views/graph/ModuleCards.h"

#include <algorithm>
#include <future>
#include <thread>

#include "core/diff/EditedEntities.h"
#include "core/support/Error.h"

namespace passlens::views {
namespace {

SharedCard& storedCard(ModuleCards& all, EntityRef entity) {
  return all.store[static_cast<std::size_t>(entity.kind)].edit(entity.value);
}

void keepCards(ModuleCards& all, const ModuleCards& earlier, const EntitySet& affected) {
  all.store = earlier.store;
  const EntityIndex& earlierPlaceOf = earlier.wired.wiring.placeOf;
  for (const EntityRef entity : affected.all()) {
    if (earlierPlaceOf.contains(entity)) storedCard(all, entity).reset();
  }
  for (std::size_t index = 0; index < all.cards.size(); ++index) {
    const EntityRef node = all.wired.wiring.nodes[index];
    const int place = earlierPlaceOf[node];
    if (place < 0 || affected.contains(node)) continue;
    // The end of a fused group is the only entity that a card names although they need share no bag.
    const Card& card = earlier.cards[place];
    // Cards lie all over the heap, and waiting for each in turn would be most of this loop.
    constexpr std::size_t kAhead = 32;
    if (place + kAhead < earlier.cards.size()) __builtin_prefetch(earlier.cards.pointers[place + kAhead]);
    if (affected.contains(card.fusedInto)) continue;
    all.cards.pointers[index] = &card;
    if (card.mark) all.markedCards.push_back(static_cast<int>(index));
  }
}

/// Many are shared out among the processors.
void makeMissingCards(ModuleCards& all, const StageDiff& diff, const std::stop_token& stop) {
  constexpr std::size_t kLeastShare = 2000;
  const WiredModule& wired = all.wired;
  std::vector<std::size_t> missing;
  for (std::size_t index = 0; index < all.cards.size(); ++index) {
    const bool isLeftOut = all.complete.valid() && wired.wiring.nodes[index].kind == EntityKind::Instr;
    if (!all.cards.pointers[index] && !isLeftOut) missing.push_back(index);
  }
  std::vector<SharedCard> made(missing.size());
  std::atomic<std::size_t> next = 0;
  const auto work = [&] {
    for (std::size_t index = next++; index < made.size() && !stop.stop_requested(); index = next++) {
      const EntityRef node = wired.wiring.nodes[missing[index]];
      made[index] = std::make_shared<Card>(makeCard(all.model, wired.graph, wired.view, diff, node));
    }
  };
  const std::size_t workers = std::min<std::size_t>(made.size() / kLeastShare, std::thread::hardware_concurrency());
  std::vector<std::future<void>> others;
  for (std::size_t worker = 1; worker < workers; ++worker) others.push_back(std::async(std::launch::async, work));
  work();
  for (std::future<void>& other : others) other.get();
  throwIfStopped(stop);

  for (std::size_t index = 0; index < made.size(); ++index)
    storedCard(all, wired.wiring.nodes[missing[index]]) = std::move(made[index]);
  // A malformed module may list an Input or Output twice, and then only the last of its cards was stored.
  for (const std::size_t index : missing) {
    all.cards.pointers[index] = storedCard(all, wired.wiring.nodes[index]).get();
    if (all.cards[index].mark) all.markedCards.push_back(static_cast<int>(index));
  }
}

}  // namespace

WiredModule::WiredModule(const Module& module, GraphView shown)
    : view(shown), graph(module), wiring(wiringOf(graph, view)) {}

WiredModule::WiredModule(const Module& stage, const WiredModule& earlier, const std::vector<EntityRef>& marked,
                         std::optional<EntitySet>& affected)
    : view(earlier.view),
      graph(earlier.graph.atStage(stage, marked, affected)),
      wiring(affected ? wiringOf(graph, view, earlier.wiring, *affected) : wiringOf(graph, view)) {}

bool WiredModule::isWiredAs(const Module& other, GraphView otherView) const {
  const Module& own = graph.module();
  return view == otherView && &own.outline() == &other.outline() && editedEntities(own, other).empty();
}

SharedModuleCards makeModuleCards(const Model& model, ModuleId module, GraphView view, const StageDiff& diff,
                                  const SharedModuleCards& earlier, const std::stop_token& stop, bool mayLeaveOut) {
  std::vector<std::pair<EntityRef, DiffKind>> marks;
  for (const auto& [where, kind] : diff) {
    if (where.module == module) marks.emplace_back(where.entity, kind);
  }
  mayLeaveOut = mayLeaveOut && marks.empty();
  // Cards name the modules that they call.
  const bool isAlike = earlier && earlier->wired.view == view && earlier->wired.graph.module().id() == module &&
                       std::ranges::equal(earlier->model.modules(), model.modules(), {}, &Module::name, &Module::name);
  const bool canShare = isAlike && !earlier->complete.valid();
  if (isAlike && earlier->marks == marks && earlier->wired.isWiredAs(model[module], view))
    return canShare || mayLeaveOut ? earlier : earlier->complete.get();

  std::vector<EntityRef> marked;
  if (canShare) {
    for (const auto& mark : earlier->marks) marked.push_back(mark.first);
    for (const auto& mark : marks) marked.push_back(mark.first);
  }
  std::optional<EntitySet> affected;
  const auto all = std::make_shared<ModuleCards>(
      ModuleCards{.model = model,
                  .wired = canShare ? WiredModule(model[module], earlier->wired, marked, affected)
                                    : WiredModule(model[module], view),
                  .marks = std::move(marks)});
  all->cards.pointers.resize(all->wired.wiring.nodes.size());
  if (affected) {
    keepCards(*all, *earlier, *affected);
  } else if (mayLeaveOut) {
    all->complete =
        std::async(std::launch::deferred, [=] { return makeModuleCards(model, module, view, {}, nullptr, {}); });
  }
  makeMissingCards(*all, diff, stop);
  return all;
}

}  // namespace passlens::views
