// B2 <~ B1; B3 <~ B2 becomes B2 <~ B1; B3 <~ B1, with the two moves composed. The first Shuffle stays until its bag is
// found dead.
#include <algorithm>

#include "passes/storage/LiveBytes.h"
#include "passes/storage/ShuffleMoves.h"
#include "passes/storage/Storage.h"

namespace passlens::passes {
namespace {

std::optional<Shuffle> bypassing(const Shuffle& first, Shuffle second) {
  if (first.moves.size() != 1 || first.from == second.into) return std::nullopt;
  second.from = first.from;
  for (Shuffle::Move& move : second.moves) {
    std::optional<Shuffle::Move> both = composed(first.moves[0], move);
    if (!both) return std::nullopt;
    move = *std::move(both);
  }
  return second;
}

void replace(const Site<Instr>& site, const Shuffle& first, Shuffle direct, LiveBytes& live) {
  const Module& module = site.module;
  if (module[first.from].role == BagRole::Variable || module[first.into].role == BagRole::Variable) {
    return site.decline("the values pass through a variable, which may change in between");
  }
  const auto isRead = [&](ObjectId object) { return !consumers(module, object).empty(); };
  const bool stays = isOutput(module, first.into) || std::ranges::any_of(dependent_objects(module, first.into), isRead);
  const std::size_t shuffles =
      std::ranges::equal_range(module.entity().edgesTo(first.into), EdgeKind::Read, {}, &Edge::kind).size();
  if (stays && !stretchOf(first))
    return site.decline("the first Shuffle is needed anyway, and its work would be done twice");
  if (!live.admitsReading(site.id, first.from, stays || shuffles > 1 ? BagId{} : first.into)) {
    return site.decline("keeping the source alive until here would raise the peak of memory");
  }
  Change change = site.begin(
      fmt::format("all that it reads of {} comes from {}", describe(module, first.into), describe(module, first.from)));
  setBody(change, site.id, std::move(direct));
  change.commit();
}

void bypass(const Site<Instr>& site, std::optional<LiveBytes>& live) {
  const Module& module = site.module;
  const auto* second = safe_cast<Shuffle>(&module[site.id]);
  if (!second) return;
  bool nearMatch = false;
  for (const InstrId writer : updaters(module, second->from)) {
    const auto* first = safe_cast<Shuffle>(&module[writer]);
    if (!first || writer == site.id || !module.position(writer)) continue;
    nearMatch = true;
    if (std::optional<Shuffle> direct = bypassing(*first, *second)) {
      return replace(site, *first, *std::move(direct), live ? *live : live.emplace(module));
    }
  }
  if (nearMatch) site.decline("it reads what several instructions wrote, or no strides express both moves");
}

class BypassGeneration final : public Pass {
public:
  BypassGeneration()
      : Pass({"bypass-generation", "Composes a Shuffle with the one that wrote what it reads.", Exactness::Exact}) {}

  void run(PassContext& context) const override {
    for (const Module& module : context.model().modules()) {
      std::optional<LiveBytes> live;
      forEachInstr(context, module, [&](const Site<Instr>& site) { bypass(site, live); });
    }
  }
};

}  // namespace

const Pass& bypassGeneration() { return instanceOf<BypassGeneration>(); }

}  // namespace passlens::passes
