// Removes what no output depends on. Inputs stay, and so does everything with a side effect.
#include <algorithm>

#include "core/ir/Naming.h"
#include "core/ir/Queries.h"
#include "core/support/Error.h"
#include "passes/Pass.h"
#include "passes/Walks.h"
#include "passes/graph/Dataflow.h"

namespace passlens::passes {
namespace {

void removeFreeEntities(PassContext& context, const Module& module) {
  for (const InstrId instr : module.all<Instr>()) {
    if (module.position(instr)) continue;
    Change change = context.rewriter.begin({module.id(), instr}, "it is in no block");
    change.erase(instr);
    change.commit();
  }
  for (const OpId op : module.all<Op>()) {
    if (!module.find(op) || !module.entity().edgesTo(op).empty()) continue;
    Change change = context.rewriter.begin({module.id(), op}, "it belongs to no instruction");
    change.destroyTree(op);
    change.commit();
  }
}

void removeIfDead(const Site<Instr>& site) {
  const Module& module = site.module;
  if (std::ranges::any_of(bagsWritten(module, site.id), [&](BagId bag) { return isNeeded(module, bag); })) return;
  if (!isPure(module, site.id)) return site.decline("nothing reads its results, but it may have side effects");
  Change change = site.begin(fmt::format("nothing reads the result of {}", instrName(module, site.id)));
  eraseWithOperands(change, site.id);
  change.commit();
}

void removeUnusedStorage(PassContext& context, const Module& module) {
  for (const ObjectId object : module.all<Object>()) {
    if (!module.entity().edgesTo(object).empty()) continue;
    Change change =
        context.rewriter.begin({module.id(), object}, "nothing reads or writes " + describe(module, object));
    dropUnused(change, {&object, 1});
    change.commit();
  }
  for (const BagId bag : module.all<Bag>()) {
    if (!module.entity().edgesTo(bag).empty()) continue;
    Change change =
        context.rewriter.begin({module.id(), bag}, "nothing views, reads or writes " + describe(module, bag));
    change.destroy(bag);
    change.commit();
  }
}

class RemoveDead final : public Pass {
public:
  RemoveDead()
      : Pass({"remove-dead", "Removes operators, tensors and free entities that no output depends on.",
              Exactness::Exact}) {}

  void run(PassContext& context) const override {
    for (const Module& module : context.model().modules()) {
      removeFreeEntities(context, module);
      forEachInstr(context, module, removeIfDead, Direction::Backwards);  // A dead chain goes in one sweep.
      removeUnusedStorage(context, module);
    }
  }
};

}  // namespace

const Pass& removeDead() { return instanceOf<RemoveDead>(); }

}  // namespace passlens::passes
