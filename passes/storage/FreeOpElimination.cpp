// A tree under no instruction goes, and with it its Uses.
#include "passes/storage/Storage.h"

namespace passlens::passes {
namespace {

class FreeOpElimination final : public Pass {
public:
  FreeOpElimination()
      : Pass({"free-op-elimination", "Destroys the op trees that belong to no instruction.", Exactness::Exact}) {}

  void run(PassContext& context) const override {
    for (const Module& module : context.model().modules()) {
      std::vector<OpId> roots = module.all<Op>();
      std::erase_if(roots, [&](OpId op) { return !module.entity().edgesTo(op).empty(); });
      for (const OpId op : roots) {
        Change change = context.rewriter.begin({module.id(), op}, "no instruction holds this " + opName(module[op]));
        change.destroyTree(op);
        change.commit();
      }
    }
  }
};

}  // namespace

const Pass& freeOpElimination() { return instanceOf<FreeOpElimination>(); }

}  // namespace passlens::passes
