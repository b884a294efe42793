// A pass of your own: Mul(x, x) becomes Square(x).
#include "passes/Plugin.h"

using namespace passlens;
using namespace passlens::passes;

namespace {

class MulToSquare final : public OperationPass {
public:
  MulToSquare() : OperationPass({"mul-to-square", "Turns x * x into Square(x).", Exactness::Exact}, {OpKind::Mul}) {}

  void callback(const Site<Instr>& site, const Operation& mul) const override {
    const ObjectId x = mul.input(0);
    if (mul.input(1) != x) return;  // Never a candidate, so there is nothing to explain.
    if (site.module[x].type != ElementType::Float32) return site.decline("Square takes only float32");
    if (mul.activation != Activation::None) return site.decline("Square cannot apply the activation");

    Change change = site.begin("both factors are one tensor");
    change.setOperation(site.id, {.kind = OpKind::Square, .inputs = {x}, .outputs = mul.outputs});
    change.commit();
  }
};

}  // namespace

PASSLENS_PLUGIN(MulToSquare)
