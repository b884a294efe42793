// ReLU(Op(x)) becomes one Op that clamps as it stores.
#include "core/ops/OperatorTable.h"
#include "core/support/Error.h"
#include "passes/Pass.h"
#include "passes/graph/Dataflow.h"

namespace passlens::passes {
namespace {

/// The one clamp that does the work of both, if there is one.
std::optional<Activation> combine(Activation first, Activation second) {
  if (first == Activation::None || first == second) return second;
  if (first == Activation::ReLUN1To1 || second == Activation::ReLUN1To1) return std::nullopt;
  return Activation::ReLU6;
}

class FuseActivation final : public OperationPass {
public:
  FuseActivation()
      : OperationPass(
            {"fuse-activation", "Moves a ReLU, ReLU6 or ReLUN1To1 into the operator before it.", Exactness::Exact},
            {OpKind::ReLU, OpKind::ReLU6, OpKind::ReLUN1To1}) {}

  void callback(const Site<Instr>& site, const Operation& clamp) const override {
    const Module& module = site.module;
    const ObjectId input = clamp.input(0);
    std::optional<Producer> before = producerOf(module, input);
    if (!before || !infoOf(before->operation.kind).clamps) return;

    const std::optional<Activation> both = combine(before->operation.activation, *activationOf(clamp.kind));
    if (const auto need = otherNeed(module, input)) return site.decline("the unclamped result " + *need);
    if (!both || hasOtherActivation(before->operation)) {
      return site.decline("the operator before it already has another activation");
    }
    if (module[input].type != ElementType::Float32 && !module[input].isQuantized())
      return site.decline("it is neither float32 nor quantised");
    if (module[input].type != module[clamp.outputs[0]].type ||
        !sameQuantization(module[input], module[clamp.outputs[0]])) {
      return site.decline("it also requantises, and fusing it would round differently");
    }
    if (!ownsItsBag(module, clamp.outputs[0])) return site.decline("its result shares its bag with other views");

    Change change =
        site.begin(fmt::format("{} can apply {} as it stores", nameOf(before->operation.kind), nameOf(clamp.kind)));
    before->operation.activation = *both;
    absorb(change, before->instr, before->operation, site.id);
    change.commit();
  }
};

}  // namespace

const Pass& fuseActivation() { return instanceOf<FuseActivation>(); }

}  // namespace passlens::passes
