// Dequantize(constant) becomes a float32 constant, so that it is expanded once and not at every run.
#include "core/support/Error.h"
#include "passes/Pass.h"
#include "passes/graph/ConstantEvaluation.h"

namespace passlens::passes {
namespace {

class DequantizeWeights final : public OperationPass {
public:
  DequantizeWeights()
      : OperationPass(
            {"dequantize-weights", "Expands float16 and quantised weights that a Dequantize reads.", Exactness::Exact},
            {OpKind::Dequantize}) {}

  void callback(const Site<Instr>& site, const Operation& dequantize) const override {
    const OpCall call = callOf(site.module, dequantize);
    if (!hasConstantInputs(call)) return;
    foldOperation(site, dequantize, call,
                  fmt::format("the {} weights can be expanded once, before any run", nameOf(call.input(0).type)));
  }
};

}  // namespace

const Pass& dequantizeWeights() { return instanceOf<DequantizeWeights>(); }

}  // namespace passlens::passes
