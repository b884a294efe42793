// Removes bags that nothing reads, writes or claims. It never removes an instruction.
#include "core/ir/Naming.h"
#include "core/ir/Queries.h"
#include "passes/Pass.h"

namespace passlens::passes {
namespace {

class UnusedOperandElimination final : public OperandPass {
public:
  UnusedOperandElimination()
      : OperandPass(
            {"unused-operand-elimination", "Removes bags that nothing reads, writes or claims.", Exactness::Exact}) {}

  void callback(const Site<Bag>& site) const override {
    const Module& module = site.module;
    for (const Edge& edge : module.entity().edgesTo(site.id)) {
      if (edge.kind != EdgeKind::Dep || !module.entity().edgesTo(edge.other).empty()) return;
    }
    Change change = site.begin("nothing reads or writes " + describe(module, site.id));
    for (const ObjectId object : dependent_objects(module, site.id)) change.destroy(object);
    change.destroy(site.id);
    change.commit();
  }
};

}  // namespace

const Pass& unusedOperandElimination() { return instanceOf<UnusedOperandElimination>(); }

}  // namespace passlens::passes
