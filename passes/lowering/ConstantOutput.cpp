// out = k* becomes k' <- k*; out = k', because the caller's buffer has to be filled at each run.
#include "core/ir/Naming.h"
#include "core/ir/Queries.h"
#include "passes/lowering/LowerInfo.h"

namespace passlens::passes {
namespace {

class ConstantOutput final : public OperandPass {
public:
  ConstantOutput()
      : OperandPass(
            {"constant-output", "Copies a constant that is an output into a bag of its own.", Exactness::Exact}) {}

  bool wants(const Bag& bag) const override { return bag.isConstant() && bag.encoding.empty() && !bag.sparsity; }

  void callback(const Site<Bag>& site) const override {
    for (const OutputId output : outputsOn(site.module, site.id)) {
      if (const auto& quantization = site.module[output].quantization; quantization && quantization->blocks) continue;
      Change change = site.begin(describe(site.module, output) + " is a constant");
      giveOutputItsOwnBag(change, output);
      change.commit();
    }
  }
};

}  // namespace

const Pass& constantOutput() { return instanceOf<ConstantOutput>(); }

}  // namespace passlens::passes
