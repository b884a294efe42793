// A Shuffle goes if its two bags can be one. The objects keep their ids, and move
//  - to the source, if the destination is one stretch of it: a reshape or a slice;
//  - to the destination, if the source is one stretch of that: a part of a concatenation;
//  - to the destination of an earlier Shuffle that does the same.
#include <algorithm>
#include <map>
#include <set>

#include "passes/storage/LiveBytes.h"
#include "passes/storage/ShuffleMoves.h"
#include "passes/storage/Storage.h"

namespace passlens::passes {
namespace {

constexpr const char* kMisaligned = "the view would not start at a multiple of 16 bytes, as kernels need";
constexpr const char* kRaisesPeak = "keeping the other bag alive for longer would raise the peak of memory";

void moveShuffle(Shuffle& shuffle, BagId gone, BagId keeper, std::int64_t offset) {
  for (const auto& [bag, side] :
       {std::pair{&shuffle.from, &Shuffle::Move::from}, std::pair{&shuffle.into, &Shuffle::Move::into}}) {
    if (*bag != gone) continue;
    *bag = keeper;
    for (Shuffle::Move& move : shuffle.moves) move.*side = shifted(move.*side, move.extents, offset);
  }
}

/// Erases the Shuffle. What was element 0 of `gone` is now element `offset` of `keeper`.
void merge(const Site<Instr>& site, BagId gone, BagId keeper, std::int64_t offset, std::string reason) {
  const Module& module = site.module;
  Change change = site.begin(std::move(reason));
  change.erase(site.id);
  const auto moveView = [&](View& view) {
    view.bag = keeper;
    view.layout = shifted(view.layout, view.shape, offset);
  };
  while (!module.entity().edgesTo(gone).empty()) {
    const EntityRef owner = module.entity().edgesTo(gone).back().other;
    if (const ObjectId object = owner.as<Object>()) {
      change.update(object, moveView);
    } else if (const OutputId output = owner.as<Output>()) {
      change.update(output, moveView);
    } else {
      change.update(owner.as<Instr>(),
                    [&](Instr& instr) { moveShuffle(std::get<Shuffle>(instr.body), gone, keeper, offset); });
    }
  }
  if (const Origins both = mergeOrigins(module[keeper].origins, module[gone].origins); both != module[keeper].origins) {
    change.update(keeper, [&](Bag& bag) { bag.origins = both; });
  }
  change.destroy(gone);
  change.commit();
}

class Hoister {
public:
  explicit Hoister(const Module& module) : module_(module) {}

  void hoistDestination(const Site<Instr>& site) {
    const Shuffle* shuffle = candidate(site);
    if (!shuffle || shuffle->moves.size() != 1 ||
        elementCount(shuffle->moves[0].extents) != module_[shuffle->into].size ||
        updaters(module_, shuffle->into).size() != 1) {
      return;
    }
    const std::optional<Stretch> stretch = stretchOf(*shuffle);
    if (!stretch) return reuseEarlier(site, *shuffle);
    const Bag& source = module_[shuffle->from];
    if (isOutput(module_, shuffle->into)) {
      if (source.isConstant() || source.size != stretch->count)
        return site.decline("an output must be a whole bag that is no constant");
      live().release(shuffle->from);
    } else if (!isAligned(source.type, stretch->from)) {
      return site.decline(kMisaligned);
    } else if (!live().admitsMerging(shuffle->into, shuffle->from)) {
      return site.decline(kRaisesPeak);
    }
    merge(site, shuffle->into, shuffle->from, stretch->from,
          fmt::format("{} lies in {} already, from element {}", describe(module_, shuffle->into),
                      describe(module_, shuffle->from), stretch->from));
  }

  void hoistSource(const Site<Instr>& site) {
    const Shuffle* shuffle = candidate(site);
    const std::optional<Stretch> stretch = shuffle ? stretchOf(*shuffle) : std::nullopt;
    if (!stretch || stretch->count != module_[shuffle->from].size || stretch->count == module_[shuffle->into].size)
      return;
    const BagId part = shuffle->from;
    if (module_[part].isConstant() || isInput(module_, part) || isOutput(module_, part)) {
      return site.decline("the part is a constant, an input or an output, which has a place of its own");
    }
    if (!isAligned(module_[part].type, stretch->into)) return site.decline(kMisaligned);
    if (isReadEarly(site.id, part, shuffle->into))
      return site.decline("the part is also read before the whole is complete");
    if (!live().admitsMerging(part, shuffle->into)) return site.decline(kRaisesPeak);
    const BagId whole = shuffle->into;
    Writes& partWrites = writesTo(part);
    merge(site, part, whole, stretch->into,
          fmt::format("{} can be written straight into {}, from element {}", describe(module_, part),
                      describe(module_, whole), stretch->into));
    if (module_.find(part)) return;  // The rewrite is switched off.
    writesTo(whole).erase({live().stepOf(site.id), site.id});
    writesTo(whole).merge(partWrites);
  }

private:
  /// The writers of a bag, by their steps.
  using Writes = std::set<std::pair<std::size_t, InstrId>>;

  LiveBytes& live() { return live_ ? *live_ : live_.emplace(module_); }

  const Shuffle* candidate(const Site<Instr>& site) const {
    const auto* shuffle = safe_cast<Shuffle>(&module_[site.id]);
    if (!shuffle || shuffle->from == shuffle->into || !isAddressable(module_[shuffle->from])) return nullptr;
    if (module_[shuffle->from].role != BagRole::Variable && module_[shuffle->into].role != BagRole::Variable)
      return shuffle;
    site.decline("one side is a variable, which may change while the other is in use");
    return nullptr;
  }

  /// Dependences are between whole bags, so all writes to a bag must stay ahead of its first read.
  bool isReadEarly(InstrId shuffle, BagId part, BagId whole) {
    std::size_t firstRead = SIZE_MAX;
    for (const EntityRef reader : readers(module_, part)) {
      const InstrId instr = parent(module_, reader);
      if (instr != shuffle && module_.position(instr)) firstRead = std::min(firstRead, live().stepOf(instr));
    }
    const Writes& writes = writesTo(whole);
    return std::any_of(writes.lower_bound({firstRead, {0}}), writes.end(),
                       [&](const auto& write) { return write.second != shuffle; });
  }

  /// Kept up to date, because a concatenation may have thousands of parts.
  Writes& writesTo(BagId bag) {
    const auto [writes, isNew] = writes_.try_emplace(bag);
    for (const InstrId writer : isNew ? updaters(module_, bag) : std::vector<InstrId>())
      writes->second.emplace(live().stepOf(writer), writer);
    return writes->second;
  }

  void reuseEarlier(const Site<Instr>& site, const Shuffle& shuffle) {
    const Shuffle::Move move = simplified(shuffle.moves[0]);
    const std::optional<Layout::Strided> from = stridedForm(move.from, move.extents);
    if (!from || !move.into.isDense()) return;
    const auto [earlier, isFirst] =
        filled_.try_emplace({shuffle.from, from->offset, from->strides, move.extents}, shuffle.into);
    if (isFirst || isOutput(module_, shuffle.into)) return;
    if (!live().admitsMerging(shuffle.into, earlier->second)) return site.decline(kRaisesPeak);
    merge(site, shuffle.into, earlier->second, 0,
          "an earlier Shuffle put the same values into " + describe(module_, earlier->second));
  }

  const Module& module_;
  std::optional<LiveBytes> live_;
  std::map<BagId, Writes> writes_;
  /// The bags that one move fills, by its source, offset, strides and extents.
  std::map<std::tuple<BagId, std::int64_t, std::vector<std::int64_t>, Shape>, BagId> filled_;
};

class ObjectHoisting final : public Pass {
public:
  ObjectHoisting()
      : Pass({"object-hoisting",
              "Makes reshapes and contiguous slices views, and lets producers write into a concatenation in place.",
              Exactness::Exact}) {}

  void run(PassContext& context) const override {
    for (const Module& module : context.model().modules()) {
      // In these directions, each object of a chain or a nest moves only once.
      Hoister hoister(module);
      forEachInstr(context, module, [&](const Site<Instr>& site) { hoister.hoistDestination(site); });
      forEachInstr(context, module, [&](const Site<Instr>& site) { hoister.hoistSource(site); }, Direction::Backwards);
    }
  }
};

}  // namespace

const Pass& objectHoisting() { return instanceOf<ObjectHoisting>(); }

}  // namespace passlens::passes
