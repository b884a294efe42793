#include "views/graph/Deck.h"

#include <algorithm>
#include <future>
#include <thread>
#include <unordered_set>

#include "core/ir/Queries.h"
#include "core/support/Error.h"

namespace passlens::views {
namespace {

using EntitySet = std::unordered_set<EntityRef>;

template <class Entity, class Row = Entity>
void addEdited(const Module& a, const Module& b, std::vector<EntityRef>& edited) {
  a.entity().table<Row>().forEachDifference(b.entity().table<Row>(),
                                            [&](std::uint32_t index) { edited.emplace_back(Id<Entity>{index}); });
}

/// Unlike diffStages(), it counts a new name or index, and a new place in a block.
std::vector<EntityRef> editedEntities(const Module& a, const Module& b) {
  std::vector<EntityRef> edited;
  addEdited<Bag>(a, b, edited);
  addEdited<Object>(a, b, edited);
  addEdited<Op>(a, b, edited);
  addEdited<Instr>(a, b, edited);
  addEdited<Instr, Position>(a, b, edited);
  addEdited<Input>(a, b, edited);
  addEdited<Output>(a, b, edited);
  return edited;
}

/// Adds the entities whose cards say something of the edited ones: a card tells of the values that it reads and
/// writes, and of the folded instructions that compute those.
void addTellers(const Flow& flow, const std::vector<EntityRef>& edited, EntitySet& tellers) {
  const Module& module = flow.module();
  std::vector<BagId> bags;
  const auto addWritten = [&](InstrId instr) { std::ranges::copy(bagsWritten(module, instr), back_inserter(bags)); };
  for (const EntityRef entity : edited) {
    tellers.insert(entity);
    if (const InstrId instr = parent(module, entity); module.find(instr)) {
      tellers.insert(instr);
      addWritten(instr);
    }
    if (const BagId bag = entity.as<Bag>()) bags.push_back(bag);
    if (const Object* object = module.find(entity.as<Object>())) bags.push_back(object->bag);
    if (const Input* input = module.find(entity.as<Input>())) bags.push_back(input->bag);
  }
  for (std::unordered_set<BagId> seen; !bags.empty();) {
    const BagId bag = bags.back();
    bags.pop_back();
    if (!module.find(bag) || !seen.insert(bag).second) continue;
    tellers.insert(bag);
    for (const InstrId writer : updaters(module, bag)) tellers.insert(writer);
    for (const OutputId output : outputsOn(module, bag)) tellers.insert(output);
    for (const EntityRef reader : readers(module, bag)) {
      const InstrId instr = parent(module, reader);
      if (!module.find(instr)) continue;
      tellers.insert(instr);
      if (flow.isFolded(instr)) addWritten(instr);
    }
  }
}

/// The entities whose cards may differ between two decks. Nothing if there would be too few others to be worth it.
std::optional<EntitySet> staleEntities(const Deck& earlier, const Deck& later) {
  const Module& before = earlier.flow.module();
  const Module& after = later.flow.module();
  std::vector<EntityRef> edited = editedEntities(before, after);
  for (const Deck* deck : {&earlier, &later}) {
    for (const auto& [entity, kind] : deck->marks) edited.push_back(entity);
  }
  constexpr std::size_t kAlwaysWorthIt = 100;
  if (edited.size() > later.wiring.nodes.size() / 2 + kAlwaysWorthIt) return std::nullopt;
  for (BagId bag{0}; bag.value < after.idLimit<Bag>(); ++bag.value) {
    if (earlier.flow.isInline(bag) != later.flow.isInline(bag)) edited.emplace_back(bag);
  }
  EntitySet stale;
  addTellers(earlier.flow, edited, stale);
  addTellers(later.flow, edited, stale);
  return stale;
}

/// Leaves null those that have to be made.
std::vector<SharedCard> keptCards(const Deck& deck, const Deck* earlier) {
  std::vector<SharedCard> cards(deck.wiring.nodes.size());
  const std::optional<EntitySet> stale = earlier ? staleEntities(*earlier, deck) : std::nullopt;
  for (std::size_t index = 0; stale && index < cards.size(); ++index) {
    const EntityRef node = deck.wiring.nodes[index];
    const int place = earlier->cardOf[node];
    if (place >= 0 && !stale->contains(node) && !stale->contains(earlier->cards[place].fusedInto))
      cards[index] = earlier->cards.shared[place];
  }
  return cards;
}

/// Many are shared out among the processors.
void makeMissingCards(Deck& deck, const StageDiff& diff, const std::stop_token& stop) {
  constexpr std::size_t kLeastShare = 2000;
  std::vector<SharedCard>& cards = deck.cards.shared;
  const std::size_t workers =
      std::min<std::size_t>(std::ranges::count(cards, SharedCard()) / kLeastShare, std::thread::hardware_concurrency());
  std::atomic<std::size_t> next = 0;
  const auto work = [&] {
    for (std::size_t index = next++; index < cards.size() && !stop.stop_requested(); index = next++) {
      if (cards[index]) continue;
      cards[index] = std::make_shared<Card>(makeCard(deck.model, deck.flow, deck.view, diff, deck.wiring.nodes[index]));
    }
  };
  std::vector<std::future<void>> others;
  for (std::size_t worker = 1; worker < workers; ++worker) others.push_back(std::async(std::launch::async, work));
  work();
  for (std::future<void>& other : others) other.get();
  throwIfStopped(stop);
}

}  // namespace

Deck::Deck(Model stage, ModuleId id, GraphView shown)
    : model(std::move(stage)), view(shown), flow(model[id]), wiring(rulesOf(view).wiring(flow)) {}

bool Deck::isWiredAs(const Module& other, GraphView otherView) const {
  const Module& own = flow.module();
  return view == otherView && &own.outline() == &other.outline() && editedEntities(own, other).empty();
}

SharedDeck makeDeck(const Model& model, ModuleId module, GraphView view, const StageDiff& diff,
                    const SharedDeck& earlier, const std::stop_token& stop) {
  std::vector<std::pair<EntityRef, DiffKind>> marks;
  for (const auto& [where, kind] : diff) {
    if (where.module == module) marks.emplace_back(where.entity, kind);
  }
  // Cards name the modules that they call.
  const bool canShare = earlier && earlier->view == view && earlier->flow.module().id() == module &&
                        std::ranges::equal(earlier->model.modules(), model.modules(), {}, &Module::name, &Module::name);
  if (canShare && earlier->marks == marks && earlier->isWiredAs(model[module], view)) return earlier;

  const auto deck = std::make_shared<Deck>(model, module, view);
  deck->marks = std::move(marks);
  deck->cards.shared = keptCards(*deck, canShare ? earlier.get() : nullptr);
  makeMissingCards(*deck, diff, stop);
  for (int place = 0; const EntityRef node : deck->wiring.nodes) deck->cardOf.set(node, place++);
  return deck;
}

}  // namespace passlens::views
