// Wrong passes, for the debugger to find.
#include <cstdlib>

#include "core/support/Error.h"
#include "passes/Plugin.h"
#include "passes/graph/Dataflow.h"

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

/// Wrong only where three operators meet.
class CancelNegations final : public OperationPass {
public:
  CancelNegations() : OperationPass({"cancel-negations", "Takes -|-x| for |x|.", Exactness::Exact}, {OpKind::Neg}) {}

  void callback(const Site<Instr>& site, const Operation& outer) const override {
    const std::optional<Producer> middle = producerOf(site.module, outer.inputs[0]);
    if (!middle || middle->operation.kind != OpKind::Abs) return;
    const std::optional<Producer> inner = producerOf(site.module, middle->operation.inputs[0]);
    if (!inner || inner->operation.kind != OpKind::Neg) return;
    Change change = site.begin("two negations cancel");
    change.setOperation(site.id, {OpKind::Abs, {}, inner->operation.inputs, outer.outputs});
    change.commit();
  }
};

/// Crashes at a Floor of a Ceil, and throws at a Floor of anything that is not computed.
class Fragile final : public OperationPass {
public:
  Fragile() : OperationPass({"fragile", "Looks at what is rounded.", Exactness::Exact}, {OpKind::Floor}) {}

  void callback(const Site<Instr>& site, const Operation& floor) const override {
    const std::optional<Producer> source = producerOf(site.module, floor.inputs[0]);
    require(source.has_value(), "{} has no producer", label(floor.inputs[0]));
    if (source->operation.kind == OpKind::Ceil) std::abort();
  }
};

}  // namespace

PASSLENS_PLUGIN(CommuteSub, CancelNegations, Fragile)
