// A sparse constant gets all its elements, and a Densify of it goes.
#include "core/ir/Data.h"
#include "core/ir/Naming.h"
#include "core/ir/Queries.h"
#include "core/support/Error.h"
#include "core/support/Text.h"
#include "passes/Pass.h"
#include "passes/graph/Dataflow.h"

namespace passlens::passes {
namespace {

class DensifyWeights final : public OperandPass {
public:
  DensifyWeights() : OperandPass({"densify-weights", "Expands sparse weights.", Exactness::Exact}) {}

  bool wants(const Bag& bag) const override { return bag.sparsity != nullptr; }

  void callback(const Site<Bag>& site) const override {
    const Module& module = site.module;
    const std::vector<ObjectId> objects = dependent_objects(module, site.id);
    const std::optional<Tensor> dense = objects.empty() ? std::nullopt : constantValue(module, module[objects[0]]);
    if (!dense) return;

    Change change = site.begin(fmt::format("kernels read dense weights: {} become {}",
                                           sizeText(module[site.id].data.size()), sizeText(dense->data.size())));
    change.update(site.id, [&](Bag& bag) {
      bag.data = dense->data;
      bag.sparsity.reset();
    });
    for (const EntityRef reader : readers(module, site.id)) {
      const InstrId instr = parent(module, reader);
      const std::optional<Operation> densify = matchOperation(module, instr);
      if (!densify || densify->kind != OpKind::Densify || !ownsItsBag(module, densify->outputs[0])) continue;
      if (module[densify->outputs[0]].type != dense->type) continue;  // No back end will take it either.
      change.update(module[densify->outputs[0]].bag, [&](Bag& bag) {
        bag.role = BagRole::Constant;
        bag.data = dense->data;
      });
      eraseWithOperands(change, instr);
    }
    change.commit();
  }
};

}  // namespace

const Pass& densifyWeights() { return instanceOf<DensifyWeights>(); }

}  // namespace passlens::passes
