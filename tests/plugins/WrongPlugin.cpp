// A subtly wrong pass, for the debugger to find.
#include "passes/Plugin.h"

using namespace passlens;
using namespace passlens::passes;

namespace {

/// Right only where the operands are one tensor.
class CommuteSub final : public OperationPass {
public:
  CommuteSub()
      : OperationPass({"commute", "Swaps the operands of arithmetic.", Exactness::Exact},
                      {OpKind::Add, OpKind::Mul, OpKind::Sub}) {}

  void callback(const Site<Instr>& site, const Operation& operation) const override {
    Operation swapped = operation;
    std::swap(swapped.inputs[0], swapped.inputs[1]);
    Change change = site.begin("arithmetic commutes");
    change.setOperation(site.id, swapped);
    change.commit();
  }
};

}  // namespace

PASSLENS_PLUGIN(CommuteSub)
