// out = [y, y] becomes y' <- y; out = [y, y'], and likewise for an output that is an input. The caller binds a buffer
// of its own to each.
#include "core/ir/Naming.h"
#include "core/ir/Queries.h"
#include "passes/lowering/LowerInfo.h"

namespace passlens::passes {
namespace {

class OddOutput final : public Pass {
public:
  OddOutput()
      : Pass({"odd-output", "Copies an output that shares its bag with an input or another output.",
              Exactness::Exact}) {}

  void run(PassContext& context) const override {
    for (const Module& module : context.model().modules()) {
      for (const OutputId output : std::vector(module.outputs())) {
        const BagId bag = module[output].bag;
        const bool input = isInput(module, bag);
        if ((!input && outputsOn(module, bag).front() == output) || module[bag].isConstant()) continue;
        Change change =
            context.rewriter.begin({module.id(), output}, describe(module, output) + " shares its bag with " +
                                                              (input ? "an input" : "another output"));
        giveOutputItsOwnBag(change, output);
        change.commit();
      }
    }
  }
};

}  // namespace

const Pass& oddOutput() { return instanceOf<OddOutput>(); }

}  // namespace passlens::passes
