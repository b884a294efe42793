// L2Normalization(x) becomes x / Maximum(Sqrt(Sum(x * x)), 1e-6) over the last axis, for GPUs that lack the operator.
#include "passes/graph/Builder.h"

namespace passlens::passes {
namespace {

/// As in LiteRT's kernel.
constexpr float kLeastLength = 1e-6F;

class DecomposeL2Normalization final : public OperationPass {
public:
  DecomposeL2Normalization()
      : OperationPass(
            {"decompose-l2-normalization", "Spells out a float32 L2Normalization in Mul, Sum, Sqrt, Maximum and Div.",
             Exactness::WithinRounding},
            {OpKind::L2Normalization}) {}

  void callback(const Site<Instr>& site, const Operation& norm) const override {
    if (const auto obstacle = obstacleToDecomposing(site.module, norm)) return site.decline(*obstacle);
    if (hasOtherActivation(norm)) return site.decline("it has an activation, which LiteRT refuses here");
    const ObjectId x = norm.input(0);
    const Shape shape = site.module[x].shape;
    if (shape.empty()) return;

    Change change = site.begin("an L2 norm is a division by each row's length");
    Builder builder(change, site.id);
    const ObjectId sum = builder.reduce(OpKind::Sum, builder.emit(OpKind::Mul, {x, x}, shape), {std::ssize(shape) - 1});
    const Shape rows = site.module[sum].shape;
    const ObjectId length = builder.emit(OpKind::Sqrt, {sum}, rows);
    builder.finish(
        operationOf(OpKind::Div, {x, builder.emit(OpKind::Maximum, {length, builder.number(kLeastLength)}, rows)}));
    change.commit();
  }
};

}  // namespace

const Pass& decomposeL2Normalization() { return instanceOf<DecomposeL2Normalization>(); }

}  // namespace passlens::passes
