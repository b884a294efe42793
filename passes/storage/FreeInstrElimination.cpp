// An instruction that is in no block goes. Its tree is left free, and still counts as a reader.
#include "passes/storage/Storage.h"

namespace passlens::passes {
namespace {

class FreeInstrElimination final : public Pass {
public:
  FreeInstrElimination()
      : Pass({"free-instr-elimination", "Destroys the instructions that are in no block.", Exactness::Exact}) {}

  void run(PassContext& context) const override {
    for (const Module& module : context.model().modules()) {
      for (const InstrId instr : module.all<Instr>()) {
        if (module.position(instr)) continue;
        Change change =
            context.rewriter.begin({module.id(), instr}, instrName(module, instr) + " never runs: it is in no block");
        change.destroy(instr);
        change.commit();
      }
    }
  }
};

}  // namespace

const Pass& freeInstrElimination() { return instanceOf<FreeInstrElimination>(); }

}  // namespace passlens::passes
