// Softmax(x) becomes Exp(beta * (x - max)) over its sum along the last axis, for runtimes that lack it.
#include "passes/graph/Builder.h"

namespace passlens::passes {
namespace {

class DecomposeSoftmax final : public OperationPass {
public:
  DecomposeSoftmax()
      : OperationPass({"decompose-softmax", "Spells out a float32 Softmax in ReduceMax, Sub, Exp, Sum and Div.",
                       Exactness::WithinRounding},
                      {OpKind::Softmax}) {}

  void callback(const Site<Instr>& site, const Operation& softmax) const override {
    if (const auto obstacle = obstacleToDecomposing(site.module, softmax)) return site.decline(*obstacle);
    const ObjectId x = softmax.input(0);
    const Shape& shape = site.module[x].shape;
    const Shape lastAxis{std::ssize(shape) - 1};
    Change change = site.begin("a softmax is Exp(beta * (x - max)) over its sum");
    Builder builder(change, site.id);
    ObjectId exponent = builder.emit(OpKind::Sub, {x, builder.reduce(OpKind::ReduceMax, x, lastAxis)}, shape);
    if (const float beta = softmax.attributes.real("beta"); beta != 1)
      exponent = builder.emit(OpKind::Mul, {exponent, builder.number(beta)}, shape);
    const ObjectId powers = builder.emit(OpKind::Exp, {exponent}, shape);
    builder.finish(operationOf(OpKind::Div, {powers, builder.reduce(OpKind::Sum, powers, lastAxis)}));
    change.commit();
  }
};

}  // namespace

const Pass& decomposeSoftmax() { return instanceOf<DecomposeSoftmax>(); }

}  // namespace passlens::passes
