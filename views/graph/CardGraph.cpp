#include "views/graph/CardGraph.h"

#include <algorithm>
#include <climits>
#include <queue>
#include <utility>

#include "core/diff/EditedEntities.h"
#include "core/ir/Casting.h"
#include "core/ir/Operation.h"
#include "core/ir/Queries.h"
#include "core/ops/OperatorTable.h"

namespace passlens::views {

namespace {

/// Gathers the entities of one stage whose cards or wires depend on some edited ones. A card describes the values that
/// it reads and writes, and the folded instructions that compute those. So an edit reaches all who use the same bag,
/// and goes on through folded readers.
class DependentFinder {
public:
  DependentFinder(const Module& module, EntitySet& found) : module_(module), found_(found) {}

  /// `folding` says which instructions are folded.
  void addDependentsOf(const std::vector<EntityRef>& edited, const CardGraph& folding) {
    for (const EntityRef entity : edited) {
      if (entity.kind != EntityKind::Op) found_.insert(entity);
      addEdited(entity);
    }
    while (!bags_.empty()) {
      const BagId bag = bags_.back();
      bags_.pop_back();
      if (module_.find(bag) && visited_.insert(bag)) addUsers(bag, folding);
    }
  }

private:
  void addEdited(EntityRef entity) {
    addWithResults(parent(module_, entity));
    if (const BagId bag = entity.as<Bag>()) bags_.push_back(bag);
    if (const Input* input = module_.find(entity.as<Input>())) bags_.push_back(input->bag);
    if (const Object* object = module_.find(entity.as<Object>())) bags_.push_back(object->bag);
    if (entity.kind != EntityKind::Object) return;
    // A malformed object has no bag through which to find these.
    for (const Edge& edge : module_.entity().edgesTo(entity)) addInstr(parent(module_, edge.other));
  }

  void addInstr(InstrId instr) {
    if (module_.find(instr)) found_.insert(instr);
  }

  void addWithResults(InstrId instr) {
    if (!module_.find(instr) || !visited_.insert(instr)) return;
    found_.insert(instr);
    std::ranges::copy(bagsWritten(module_, instr), back_inserter(bags_));
  }

  void addUsers(BagId bag, const CardGraph& folding) {
    found_.insert(bag);
    for (const ObjectId object : dependent_objects(module_, bag)) found_.insert(object);
    for (const InstrId writer : updaters(module_, bag)) found_.insert(writer);
    for (const OutputId output : outputsOn(module_, bag)) found_.insert(output);
    for (const EntityRef reader : readers(module_, bag)) {
      const InstrId instr = parent(module_, reader);
      folding.isFolded(instr) ? addWithResults(instr) : addInstr(instr);
    }
  }

  const Module& module_;
  EntitySet& found_;
  EntitySet visited_;
  std::vector<BagId> bags_;  ///< Yet to be visited.
};

/// Adds the bags that the entities name, directly or through an object. They may have gained or lost a last reader.
void addBagsNamed(const Module& module, const std::vector<EntityRef>& entities, EntitySet& bags) {
  for (const EntityRef entity : entities) {
    for (const Edge& edge : edgesFrom(module, entity)) {
      const Object* object = module.find(edge.other.as<Object>());
      if (const BagId bag = object ? object->bag : edge.other.as<Bag>(); module.find(bag)) bags.insert(bag);
    }
  }
}

}  // namespace

CardGraph::CardGraph(const Module& module, InstrLists writers, InstrLists inPlaceUpdaters)
    : module_(module),
      instrs_(module.program()),
      places_(module.idLimit<Instr>(), -1),
      writers_(std::move(writers)),
      inPlaceUpdaters_(std::move(inPlaceUpdaters)) {
  for (int place = 0; const InstrId instr : instrs_) places_[instr.value] = place++;
  for (InstrId instr{0}; instr.value < places_.size(); ++instr.value) {
    if (places_[instr.value] >= 0 || !module.find(instr)) continue;
    places_[instr.value] = static_cast<int>(instrs_.size());
    instrs_.push_back(instr);
  }
}

CardGraph::CardGraph(const Module& module) : CardGraph(module, {}, {}) {
  folded_.resize(module.idLimit<Instr>());
  showing_.resize(module.idLimit<Bag>());
  for (const InstrId instr : instrs_) noteWrites(instr, [&](BagId bag) { return module.find(bag) != nullptr; });
  for (const BagId bag : module.all<Bag>()) decideShowing(bag);
  for (const InstrId instr : instrs_) {
    if (!foldsAway(instr)) continue;
    folded_[instr.value] = true;
    for (const Access& written : writes(instr)) decideShowing(written.bag);
  }
  listShown();
}

CardGraph CardGraph::atStage(const Module& stage, const std::vector<EntityRef>& marked,
                             std::optional<EntitySet>& affected) const {
  constexpr std::size_t kAlwaysWorthIt = 100;
  const std::vector<EntityRef> edited = editedEntities(module_, stage);
  affected.reset();
  if (std::max(edited.size(), marked.size()) > 2 * instrs_.size() + kAlwaysWorthIt) return CardGraph(stage);

  EntitySet found;
  DependentFinder before(module_, found);
  DependentFinder after(stage, found);
  before.addDependentsOf(edited, *this);
  after.addDependentsOf(edited, *this);
  CardGraph next(stage, writers_, inPlaceUpdaters_);
  if (!next.keepsOrderOf(*this, edited)) return CardGraph(stage);
  EntitySet named;
  addBagsNamed(module_, edited, named);
  addBagsNamed(stage, edited, named);
  next.updateFrom(*this, found, named);

  std::vector<EntityRef> others = marked;
  for (BagId bag{0}; bag.value < next.showing_.size(); ++bag.value) {
    if (showingOf(bag) != next.showingOf(bag)) others.emplace_back(bag);
  }
  before.addDependentsOf(others, *this);
  after.addDependentsOf(others, next);
  affected = std::move(found);
  return next;
}

bool CardGraph::keepsOrderOf(const CardGraph& earlier, const std::vector<EntityRef>& edited) const {
  std::vector<bool> isEdited(places_.size());
  for (const EntityRef entity : edited) {
    if (entity.kind == EntityKind::Instr && entity.value < isEdited.size()) isEdited[entity.value] = true;
  }
  int last = -1;
  return std::ranges::all_of(instrs_, [&](InstrId instr) {
    return isEdited[instr.value] || std::exchange(last, earlier.places_[instr.value]) < earlier.places_[instr.value];
  });
}

void CardGraph::updateFrom(const CardGraph& earlier, const EntitySet& affected, const EntitySet& named) {
  folded_ = earlier.folded_;
  folded_.resize(module_.idLimit<Instr>());
  showing_ = earlier.showing_;
  showing_.resize(module_.idLimit<Bag>());

  // Whoever writes an affected bag is affected too, so these instructions fill the lists again.
  std::vector<InstrId> instrs;
  for (const EntityRef entity : affected.all()) {
    if (module_.find(entity.as<Instr>())) instrs.push_back(entity.as<Instr>());
    if (entity.kind != EntityKind::Bag) continue;
    if (!writers_[entity.value].empty()) writers_.edit(entity.value).clear();
    if (!inPlaceUpdaters_[entity.value].empty()) inPlaceUpdaters_.edit(entity.value).clear();
  }
  std::ranges::sort(instrs, {}, [&](InstrId instr) { return places_[instr.value]; });
  for (const InstrId instr : instrs)
    noteWrites(instr, [&](BagId bag) { return module_.find(bag) && affected.contains(bag); });

  for (const EntitySet* entities : {&affected, &named}) {
    for (const EntityRef entity : entities->all()) {
      if (entity.kind != EntityKind::Bag || entity.value >= showing_.size()) continue;
      decideShowing(entity.as<Bag>());
      if (writers_[entity.value].size() == 1) instrs.push_back(writers_[entity.value][0]);
    }
  }
  refold(instrs);
  listShown();
}

void CardGraph::noteWrites(InstrId instr, const std::function<bool(BagId)>& isWanted) {
  for (const Access& written : writes(instr)) {
    if (isWanted(written.bag)) writers_.edit(written.bag.value).push_back(instr);
  }
  if (const Eval* eval = safe_cast<Eval>(&module_[instr])) {
    for (const BagId bag : eval->updates) {
      if (isWanted(bag)) inPlaceUpdaters_.edit(bag.value).push_back(instr);
    }
  }
}

bool CardGraph::decideShowing(BagId bag) {
  const Bag* found = module_.find(bag);
  const std::vector<InstrId>& writers = writers_[bag.value];
  const bool isRow =
      found && (writers.empty() ? found->role != BagRole::Temporary && !isInput(module_, bag) : isFolded(writers[0]));
  Showing showing = Showing::Apart;
  if (isRow)
    showing = hasReaders(module_, bag) || isOutput(module_, bag) ? Showing::InlineAndRead : Showing::InlineButUnread;
  return std::exchange(showing_[bag.value], showing) != showing;
}

void CardGraph::refold(const std::vector<InstrId>& instrs) {
  // Whether an instruction folds depends only on those before it, so they are taken in program order.
  std::priority_queue<int, std::vector<int>, std::greater<>> pending;
  for (const InstrId instr : instrs) pending.push(places_[instr.value]);
  while (!pending.empty()) {
    const int place = pending.top();
    while (!pending.empty() && pending.top() == place) pending.pop();
    const InstrId instr = instrs_[place];
    const bool folds = foldsAway(instr);
    if (folds == isFolded(instr)) continue;
    folded_[instr.value] = folds;
    for (const Access& written : writes(instr)) {
      if (!module_.find(written.bag) || !decideShowing(written.bag)) continue;
      for (const EntityRef reader : readers(module_, written.bag)) {
        if (const InstrId owner = parent(module_, reader); module_.find(owner)) pending.push(places_[owner.value]);
      }
    }
  }
}

void CardGraph::listShown() {
  shown_.reserve(instrs_.size());
  std::ranges::copy_if(instrs_, std::back_inserter(shown_), [&](InstrId instr) { return !isFolded(instr); });
}

bool CardGraph::foldsAway(InstrId instr) const {
  const std::vector<Access> read = reads(instr);
  const auto isFixed = [&](const Access& value) {
    if (!isInline(value.bag) || module_[value.bag].role == BagRole::Variable) return false;
    const InstrId writer = foldedWriter(value);
    return !writer || places_[writer.value] < places_[instr.value];
  };
  if (read.empty() || !std::ranges::all_of(read, isFixed)) return false;
  if (const Eval* eval = safe_cast<Eval>(&module_[instr])) {
    const Op* op = module_.find(eval->root);
    if (!op || infoOf(op->kind).sideEffects || infoOf(op->kind).category == OpCategory::Control) return false;
  }
  const std::vector<Access> written = writes(instr);
  return !written.empty() && std::ranges::all_of(written, [&](const Access& value) {
    return module_.find(value.bag) && writers_[value.bag.value].size() == 1 && hasReaders(module_, value.bag) &&
           !isOutput(module_, value.bag);
  });
}

CardGraph::Access CardGraph::access(ObjectId object) const {
  const Object* found = module_.find(object);
  return found ? Access{object, found->bag} : Access{};
}

std::vector<CardGraph::Access> CardGraph::reads(InstrId instr) const {
  if (const Shuffle* shuffle = safe_cast<Shuffle>(&module_[instr])) return {{{}, shuffle->from}};
  std::vector<Access> values;
  for (const ObjectId object : objectsRead(module_, instr)) values.push_back(access(object));
  return values;
}

std::vector<CardGraph::Access> CardGraph::writes(InstrId instr) const {
  if (const Shuffle* shuffle = safe_cast<Shuffle>(&module_[instr])) return {{{}, shuffle->into}};
  std::vector<Access> values;
  for (const ObjectId object : objectsWritten(module_, instr)) values.push_back(access(object));
  return values;
}

InstrId CardGraph::foldedWriter(const Access& value) const {
  return isInline(value.bag) && !writers_[value.bag.value].empty() ? writers_[value.bag.value][0] : InstrId{};
}

std::vector<InstrId> CardGraph::withFoldedSources(std::vector<InstrId> instrs) const {
  std::vector<bool> taken(places_.size());
  while (!instrs.empty()) {
    const InstrId instr = instrs.back();
    instrs.pop_back();
    if (!module_.find(instr) || taken[instr.value]) continue;
    taken[instr.value] = true;
    for (const Access& value : reads(instr)) instrs.push_back(foldedWriter(value));
  }
  std::ranges::copy_if(instrs_, std::back_inserter(instrs), [&](InstrId instr) { return taken[instr.value]; });
  return instrs;
}

std::vector<EntityRef> CardGraph::sources(const Access& value, InstrId reader) const {
  std::vector<EntityRef> found;
  if (!module_.find(value.bag)) return found;
  const int limit = reader ? places_[reader.value] : INT_MAX;
  const auto isEarlier = [&](InstrId instr) { return places_[instr.value] < limit; };

  if (const InstrId maker = value.object ? producer(module_, value.object) : InstrId{}) {
    found.emplace_back(maker);
  } else {
    for (const InputId input : inputsOn(module_, value.bag)) found.emplace_back(input);
    const std::vector<InstrId>& writers = writers_[value.bag.value];
    const auto later = std::ranges::partition_point(writers, isEarlier);
    // A program out of order is still drawn with its edges.
    const bool readsTooEarly = found.empty() && later == writers.begin();
    found.insert(found.end(), writers.begin(), readsTooEarly ? writers.end() : later);
  }
  std::erase_if(found, [&](EntityRef source) { return source.as<Instr>() && isFolded(source.as<Instr>()); });

  const std::vector<InstrId>& inPlace = inPlaceUpdaters_[value.bag.value];
  const auto laterUpdater = std::ranges::partition_point(inPlace, isEarlier);
  if (laterUpdater != inPlace.begin()) found.emplace_back(*(laterUpdater - 1));
  return found;
}

}  // namespace passlens::views
