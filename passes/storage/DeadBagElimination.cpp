// A bag that nothing reads goes, with its objects and the instructions that write it.
#include <map>

#include "passes/storage/Storage.h"

namespace passlens::passes {
namespace {

void eliminate(const Site<Bag>& site) {
  const Module& module = site.module;
  if (!module.find(site.id) || !isDead(module, site.id)) return;
  const std::vector<InstrId> writers = updaters(module, site.id);
  for (const InstrId writer : writers) {
    if (const auto obstacle = obstacleToErasing(module, writer)) return site.decline(*obstacle);
  }
  Change change = site.begin("nothing reads " + describe(module, site.id));
  for (const InstrId writer : writers) change.erase(writer);
  for (const ObjectId object : dependent_objects(module, site.id)) change.destroy(object);
  change.destroy(site.id);
  change.commit();
}

class DeadBagElimination final : public Pass {
public:
  DeadBagElimination()
      : Pass({"dead-bag-elimination", "Removes bags that nothing reads, with all that writes them.",
              Exactness::Exact}) {}

  void run(PassContext& context) const override {
    // A bag may have thousands of writers. If it stays at one, it does at the others too, until something else goes.
    std::map<Location, std::size_t> rewritesWhenChecked;
    // Backwards, so that a dead chain goes in one sweep.
    forEachInstr(
        context,
        [&](const Site<Instr>& site) {
          for (const BagId bag : bagsWritten(site.module, site.id)) {
            const auto [checked, isNew] = rewritesWhenChecked.try_emplace({site.module.id(), bag});
            if (!isNew && checked->second == context.rewriter.rewriteCount()) continue;
            checked->second = context.rewriter.rewriteCount();
            eliminate({context, site.module, bag});
          }
        },
        Direction::Backwards);
    for (const Module& module : context.model().modules()) {
      for (const BagId bag : module.all<Bag>()) eliminate({context, module, bag});
    }
  }
};

}  // namespace

const Pass& deadBagElimination() { return instanceOf<DeadBagElimination>(); }

}  // namespace passlens::passes
