#include "core/diff/ModuleMatch.h"

#include <algorithm>
#include <map>

#include "core/diff/OperatorMatch.h"
#include "core/ir/Queries.h"

namespace passlens {
namespace {

/// Why two objects may be one. Where operators were fused, it is the reader that still sees the same value, not the
/// writer, so a reader counts for more.
enum Evidence : std::uint8_t { kSameWriter = 1, kSameReader = 2, kSameName = 4, kSameClaim = 8 };

class ObjectMatcher {
public:
  ObjectMatcher(const Module& was, const Module& now) : was_(was), now_(now) {}

  void suggest(std::span<const ObjectId> before, std::span<const ObjectId> after, Evidence evidence) {
    for (std::size_t i = 0; i < std::min(before.size(), after.size()); ++i) {
      const Object* a = was_.find(before[i]);
      const Object* b = now_.find(after[i]);
      if (!a || !b) continue;
      suggestions_[{before[i], after[i]}] |= evidence | (a->name == b->name && !a->name.empty() ? kSameName : 0);
      if (!a->quantization || !b->quantization || !a->quantization->blocks || !b->quantization->blocks) continue;
      for (const auto part : {&BlockQuantization::scales, &BlockQuantization::zeroPoints})
        suggestions_[{*a->quantization->blocks.*part, *b->quantization->blocks.*part}] |= kSameReader;
    }
  }

  template <class Claim>
  void suggestClaims(const std::vector<Id<Claim>>& before, const std::vector<Id<Claim>>& after,
                     const Correspondence& pairing) {
    for (const auto& [a, b] : pairing.pairs())
      suggest(dependent_objects(was_, was_[before[a]].bag), dependent_objects(now_, now_[after[b]].bag), kSameClaim);
  }

  Correspondence decide() const {
    std::vector<std::pair<std::pair<ObjectId, ObjectId>, int>> ranked(suggestions_.begin(), suggestions_.end());
    std::ranges::stable_sort(ranked, std::greater(), [](const auto& entry) { return entry.second; });
    Correspondence pairing(was_.idLimit<Object>(), now_.idLimit<Object>());
    for (const auto& [objects, evidence] : ranked) {
      if (was_.find(objects.first) && now_.find(objects.second))
        pairing.pair(objects.first.value, objects.second.value);
    }
    pairByName(pairing);
    pairUnused(pairing);
    return pairing;
  }

private:
  /// For tensors between operators that were all replaced. It counts only if the tool has kept most other names.
  void pairByName(Correspondence& pairing) const {
    const auto keptName = [&](const std::pair<int, int>& pair) {
      return was_[ObjectId{static_cast<std::uint32_t>(pair.first)}].name ==
             now_[ObjectId{static_cast<std::uint32_t>(pair.second)}].name;
    };
    if (2 * std::ranges::count_if(pairing.pairs(), keptName) <= std::ssize(pairing.pairs())) return;
    std::map<std::string_view, ObjectId> named;
    for (const ObjectId id : now_.all<Object>()) {
      if (const auto [place, isNew] = named.emplace(now_[id].name, id); !isNew) place->second = {};
    }
    for (const ObjectId id : was_.all<Object>()) {
      const ObjectId other = was_[id].name.empty() ? ObjectId{} : named[was_[id].name];
      if (other && now_[other].shape == was_[id].shape) pairing.pair(id.value, other.value);
    }
  }

  /// Files may hold tensors that nothing reads or writes.
  void pairUnused(Correspondence& pairing) const {
    std::multimap<std::string, ObjectId> free;
    for (const ObjectId id : now_.all<Object>()) {
      if (pairing.before(id.value) == Correspondence::kNone && now_.entity().edgesTo(id).empty())
        free.emplace(specText(now_[id]), id);
    }
    for (const ObjectId id : was_.all<Object>()) {
      if (pairing.after(id.value) != Correspondence::kNone || !was_.entity().edgesTo(id).empty()) continue;
      if (auto twin = free.extract(specText(was_[id]))) pairing.pair(id.value, twin.mapped().value);
    }
  }

  const Module& was_;
  const Module& now_;
  std::map<std::pair<ObjectId, ObjectId>, int> suggestions_;
};

Correspondence matchObjects(const ModuleMatch& match) {
  const Module& was = match.before.module();
  const Module& now = match.after.module();
  ObjectMatcher matcher(was, now);
  matcher.suggestClaims(was.inputs(), now.inputs(), match.interface.inputs);
  matcher.suggestClaims(was.outputs(), now.outputs(), match.interface.outputs);
  for (const auto& [first, second] : match.operators.pairs()) {
    const OperatorNode& a = match.before.nodes()[first];
    const OperatorNode& b = match.after.nodes()[second];
    matcher.suggest(a.reads, b.reads, kSameReader);
    matcher.suggest(a.operation.outputs, b.operation.outputs, kSameWriter);
  }
  return matcher.decide();
}

/// A pass may give an instruction another operator, which then counts as a new one.
Correspondence operatorsWithSameIds(const OperatorGraph& before, const OperatorGraph& after) {
  std::vector<int> nodeOf(before.module().idLimit<Instr>(), Correspondence::kNone);
  for (int node = 0; const OperatorNode& each : before.nodes()) nodeOf[each.instr.value] = node++;
  Correspondence pairing(before.nodes().size(), after.nodes().size());
  for (std::size_t node = 0; node < after.nodes().size(); ++node) {
    const OperatorNode& now = after.nodes()[node];
    const int was = now.instr.value < nodeOf.size() ? nodeOf[now.instr.value] : Correspondence::kNone;
    if (was != Correspondence::kNone && before.nodes()[was].name == now.name) pairing.pair(was, node);
  }
  return pairing;
}

Correspondence objectsWithSameIds(const Module& was, const Module& now) {
  Correspondence pairing(was.idLimit<Object>(), now.idLimit<Object>());
  for (const ObjectId id : was.all<Object>()) {
    if (now.find(id)) pairing.pair(id.value, id.value);
  }
  return pairing;
}

}  // namespace

ModuleMatch::ModuleMatch(const Model& earlier, ModuleId was, const Model& later, ModuleId now, MatchBy by)
    : before(earlier[was]), after(later[now]), interface(matchInterfaces(earlier, was, later, now)) {
  const bool byId = by == MatchBy::Id && was == now;
  operators = byId ? operatorsWithSameIds(before, after) : matchOperators(before, after, interface);
  objects = byId ? objectsWithSameIds(earlier[was], later[now]) : matchObjects(*this);
}

}  // namespace passlens
