// b <- a; y = ReLU(b) becomes y = ReLU(a), where a and b are both dense.
#include "passes/graph/Dataflow.h"
#include "passes/storage/Storage.h"

namespace passlens::passes {
namespace {

std::optional<std::string> obstacleToReducing(const Module& module, const Copy& copy) {
  if (isOutput(module, module[copy.into].bag)) return "its destination is a model output";
  if (!ownsItsBag(module, copy.into))
    return "the bag of its destination is a variable, or a Shuffle or another object uses it";
  if (!isSteady(module, copy.from)) return "its source is a variable, which may change before the copy is read";
  if (!sameSpec(module[copy.from], module[copy.into])) return "it changes the declared shape";
  return std::nullopt;
}

/// Whether only the destination is a tensor that the user knows, and can take the source's place.
bool keepsDestination(const Module& module, const Copy& copy) {
  const auto isKnown = [&](ObjectId id) { return !module[id].name.empty() || !module[id].origins.empty(); };
  return isKnown(copy.into) && !isKnown(copy.from) && module.position(producer(module, copy.from)) &&
         ownsItsBag(module, copy.from) && !isOutput(module, module[copy.from].bag);
}

void reduce(const Site<Instr>& site) {
  const Module& module = site.module;
  if (!isa<Copy>(module[site.id])) return;
  const Copy copy = cast<Copy>(module[site.id]);
  if (!module[copy.from].layout.isDense() || !module[copy.into].layout.isDense()) return;
  if (const auto obstacle = obstacleToReducing(module, copy)) return site.decline(*obstacle);

  Change change = site.begin(
      fmt::format("{} has the layout and the values of {}", describe(module, copy.into), describe(module, copy.from)));
  change.erase(site.id);
  if (keepsDestination(module, copy)) {
    replaceDef(change, copy.from, copy.into);
    change.replaceUses(copy.from, copy.into);
  } else {
    change.replaceUses(copy.into, copy.from);
  }
  change.commit();
}

class IdenticalObjectReduction final : public Pass {
public:
  IdenticalObjectReduction()
      : Pass({"identical-object-reduction", "Removes Copies between objects of the same layout.", Exactness::Exact}) {}

  void run(PassContext& context) const override { forEachInstr(context, reduce); }
};

}  // namespace

const Pass& identicalObjectReduction() { return instanceOf<IdenticalObjectReduction>(); }

}  // namespace passlens::passes
