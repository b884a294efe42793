// x + 0, x - 0, x * 1 and x / 1 become x.
#include "core/ir/Data.h"
#include "core/ops/OperatorTable.h"
#include "core/support/Error.h"
#include "core/tensor/TensorValues.h"
#include "passes/graph/Affine.h"
#include "passes/graph/Builder.h"
#include "passes/graph/Geometry.h"
#include "passes/graph/Sensitivity.h"

namespace passlens::passes {
namespace {

bool holdsOnly(const Module& module, ObjectId object, double wanted) {
  const std::optional<Tensor> value = constantValue(module, module[object]);
  if (!value || !isNumeric(value->type) || value->isPerChannel()) return false;
  for (std::int64_t i = 0; i < value->count(); ++i) {
    const double stored = storedValue(value->type, value->data.data(), i);
    if ((value->isQuantized() ? (stored - value->zeroPoint()) * value->scale() : stored) != wanted) return false;
  }
  return true;
}

class RemoveNeedlessArithmetic final : public PerturbingPass {
public:
  RemoveNeedlessArithmetic()
      : PerturbingPass(
            {"remove-needless-arithmetic", "Removes additions of zero and multiplications by one.", Exactness::Exact},
            kArithmeticOperators) {}

  void callback(const Site<Instr>& site, const Operation& arithmetic, Sensitivity& sensitivity) const override {
    const Module& module = site.module;
    const int neutral = arithmetic.kind == OpKind::Mul || arithmetic.kind == OpKind::Div;
    const bool commutes = arithmetic.kind == OpKind::Mul || arithmetic.kind == OpKind::Add;
    const std::size_t slot = commutes && holdsOnly(module, arithmetic.input(0), neutral) ? 0 : 1;
    if (!holdsOnly(module, arithmetic.input(slot), neutral)) return;

    const ObjectId x = arithmetic.input(1 - slot);
    const ObjectId result = arithmetic.outputs[0];
    if (!broadcastsInto(module[arithmetic.input(slot)], module[x]))
      return site.decline("the constant changes the shape to " + shapeText(module[result].shape));
    if (module[x].isQuantized() || module[x].type != module[result].type)
      return site.decline("it is quantised, and may round");
    const bool clamps = arithmetic.activation != Activation::None;
    if (hasOtherActivation(arithmetic) || (clamps && module[x].type != ElementType::Float32))
      return site.decline("its activation has no operator to move to");
    if (const auto obstacle = clamps ? std::nullopt : obstacleToSkipping(module, x, result))
      return site.decline(*obstacle);
    // -0 + 0 is 0.
    if (neutral == 0 && isFloat(module[x].type)) {
      if (const auto obstacle = sensitivity.obstacle(result, Perturbation::ZeroSign)) return site.decline(*obstacle);
    }

    Change change = site.begin(fmt::format("{} with {} changes nothing", nameOf(arithmetic.kind), neutral));
    if (clamps) {
      Builder(change, site.id).finish(operationOf(opKindOf(arithmetic.activation), {x}));
    } else {
      skip(change, site.id, x, result);
    }
    change.commit();
  }
};

}  // namespace

const Pass& removeNeedlessArithmetic() { return instanceOf<RemoveNeedlessArithmetic>(); }

}  // namespace passlens::passes
