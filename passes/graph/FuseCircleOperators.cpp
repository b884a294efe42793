// The fusions into operators that only .circle has, for a model that is to be run here and not saved.
#include "passes/graph/GraphPasses.h"
#include "passes/graph/Pattern.h"

namespace passlens::passes {
namespace {

class FuseCircleOperators final : public Pass {
public:
  FuseCircleOperators()
      : Pass({"fuse-circle-operators", "Makes InstanceNorm, RMSNorm and RoPE, whatever the model's format.",
              Exactness::WithinRounding}) {}

  void run(PassContext& context) const override {
    for (const auto fusion : {fuseInstanceNorm, fuseRmsNorm, fuseRope})
      dynamic_cast<const PatternPass&>(fusion()).fuseAll(context, false);
  }
};

}  // namespace

const Pass& fuseCircleOperators() { return instanceOf<FuseCircleOperators>(); }

}  // namespace passlens::passes
