// A back end such as `cpu` takes every operator, but has kernels of its own only for some. This marks the others, so
// that the plan shows where a model will be slow.
#include "core/support/Error.h"
#include "core/support/Text.h"
#include "passes/lowering/BackendChoices.h"

namespace passlens::passes {
namespace {

class KernelSelection final : public Pass {
public:
  KernelSelection()
      : Pass({"kernel-selection", "Marks the operators for which their back end has only the plain reference kernel.",
              Exactness::Exact}) {}
  bool keepsLowering() const override { return true; }
  bool keepsPlan() const override { return true; }

  void run(PassContext& context) const override {
    for (const Module& module : context.model().modules()) {
      BackendChoices choices(module, context.options.lowering.device);
      std::vector<InstrId> plain = module.program();
      std::erase_if(plain, [&](InstrId id) {
        throwIfStopped(context.stop);
        const Instr& instr = module[id];
        return !instr.backend || !usesHostMemory(*instr.backend) || instr.plainKernel || instr.group ||
               !choices.needsPlainKernel(id, *instr.backend);
      });
      Change change =
          context.rewriter.begin({module.id()}, "there is no tuned kernel for " + counted(plain.size(), "operator"));
      for (const InstrId id : plain) change.update(id, [](Instr& instr) { instr.plainKernel = true; });
      change.commit();
    }
  }
};

}  // namespace

const Pass& kernelSelection() { return instanceOf<KernelSelection>(); }

}  // namespace passlens::passes
