// f(k), g(k) becomes f(k'), g(k), even on one back end, so that each could be trained by itself. It unties tied
// weights.
#include <algorithm>

#include "core/ir/Naming.h"
#include "core/ir/Queries.h"
#include "passes/lowering/LowerInfo.h"

namespace passlens::passes {
namespace {

class TrainableConstantInsertion final : public LoweredOperationPass {
public:
  TrainableConstantInsertion()
      : LoweredOperationPass({"trainable-constant-insertion",
                              "Gives each operator its own clone of a shared float constant.", Exactness::Exact}) {}

  void callback(const Site<Instr>& site, const Operation& operation) const override {
    for (const ObjectId input : operation.inputs) {
      const BagId bag = input ? site.module[input].bag : BagId{};
      if (!bag || !site.module[bag].isConstant() || !isFloat(site.module[bag].type)) continue;
      const std::vector<InstrId> sharers = readingInstrs(site.module, bag);
      if (sharers.size() < 2 || std::ranges::count(sharers, site.id) == 0) continue;
      Change change = site.begin(describe(site.module, input) + " is shared with other operators");
      cloneConstantFor(change, bag, {&site.id, 1});
      change.commit();
    }
  }
};

}  // namespace

const Pass& trainableConstantInsertion() { return instanceOf<TrainableConstantInsertion>(); }

}  // namespace passlens::passes
