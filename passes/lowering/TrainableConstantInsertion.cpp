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
      // It may have the constant as two operands, and a clone already.
      if (std::ranges::count(bagsRead(site.module, site.id), bag) == 0) continue;
      if (!anyReader(site.module, bag, [&](InstrId reader) { return reader != site.id; })) continue;
      Change change = site.begin(describe(site.module, input) + " is shared with other operators");
      cloneConstantFor(change, bag, {&site.id, 1});
      change.commit();
    }
  }
};

}  // namespace

const Pass& trainableConstantInsertion() { return instanceOf<TrainableConstantInsertion>(); }

}  // namespace passlens::passes
