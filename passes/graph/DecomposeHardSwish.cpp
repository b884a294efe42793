// HardSwish(x) becomes x * ReLU6(x + 3) / 6, for runtimes that lack it.
#include "passes/graph/Builder.h"

namespace passlens::passes {
namespace {

class DecomposeHardSwish final : public OperationPass {
public:
  DecomposeHardSwish()
      : OperationPass({"decompose-hard-swish", "Spells out a float32 HardSwish in Add, ReLU6 and Mul.",
                       Exactness::WithinRounding},
                      {OpKind::HardSwish}) {}

  void callback(const Site<Instr>& site, const Operation& swish) const override {
    if (const auto obstacle = obstacleToDecomposing(site.module, swish)) return site.decline(*obstacle);
    const ObjectId x = swish.input(0);
    const Shape& shape = site.module[x].shape;
    Change change = site.begin("a hard swish is x * ReLU6(x + 3) / 6");
    Builder builder(change, site.id);
    Operation gate = operationOf(OpKind::Add, {x, builder.number(3)});
    gate.activation = Activation::ReLU6;
    const ObjectId gated = builder.emit(OpKind::Mul, {x, builder.emit(gate, shape)}, shape);
    builder.finish(operationOf(OpKind::Mul, {gated, builder.number(1.0F / 6)}));
    change.commit();
  }
};

}  // namespace

const Pass& decomposeHardSwish() { return instanceOf<DecomposeHardSwish>(); }

}  // namespace passlens::passes
