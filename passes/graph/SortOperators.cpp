// Mends a file that lists an operator before the one that feeds it.
#include "core/ir/Dependences.h"
#include "passes/Pass.h"

namespace passlens::passes {
namespace {

class SortOperators final : public Pass {
public:
  SortOperators()
      : Pass({"sort-operators", "Moves each operator behind those that feed it. It also runs on a model with errors.",
              Exactness::Exact}) {}
  bool repairs() const override { return true; }

  void run(PassContext& context) const override {
    for (const Module& module : context.model().modules()) {
      const SortedProgram sorted = sortProgram(module);
      if (!sorted.cycle.empty()) {
        context.rewriter.decline({module.id(), sorted.cycle.front()}, "it is part of a cycle");
      } else if (sorted.order != module.program()) {
        Change change = context.rewriter.begin({module.id()}, "some operators were listed before those that feed them");
        for (const InstrId instr : sorted.order) change.append(module.blocks().front(), instr);
        change.commit();
      }
    }
  }
};

}  // namespace

const Pass& sortOperators() { return instanceOf<SortOperators>(); }

}  // namespace passlens::passes
