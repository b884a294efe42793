// Rebuilds the block list, so that each block is a longest run of instructions on one back end. The order stays.
#include <algorithm>

#include "core/support/Error.h"
#include "passes/Pass.h"

namespace passlens::passes {
namespace {

struct Phase {
  std::optional<BackendKind> backend;
  std::vector<InstrId> instrs;

  bool operator==(const Phase&) const = default;
};

void rebuildBlocks(Editor& editor, const std::vector<Phase>& phases) {
  const Module& module = editor.module();
  const std::vector<BlockId> old = module.blocks();
  Outline outline = module.outline();
  outline.blocks.clear();
  for (const Phase& phase : phases) {
    // The usual single phase keeps its block, so that no instruction has to move.
    if (phases.size() == 1 && old.size() == 1) return editor.set(old[0], Block{phase.backend});
    outline.blocks.push_back(editor.add(Block{phase.backend}));
    for (const InstrId instr : phase.instrs) editor.append(outline.blocks.back(), instr);
  }
  editor.setOutline(std::move(outline));
  for (const BlockId block : old) editor.destroy(block);
}

class PhaseConstruction final : public Pass {
public:
  PhaseConstruction()
      : Pass({"phase-construction", "Makes each run of instructions on one back end a block.", Exactness::Exact}) {}
  bool keepsLowering() const override { return true; }
  bool keepsPlan() const override { return true; }

  void run(PassContext& context) const override {
    for (const Module& module : context.model().modules()) {
      std::vector<Phase> wanted;
      std::vector<Phase> present;
      for (const BlockId block : module.blocks()) {
        present.push_back({module[block].backend, module.instrs(block)});
        for (const InstrId instr : present.back().instrs) {
          if (wanted.empty() || wanted.back().backend != module[instr].backend)
            wanted.push_back({module[instr].backend});
          wanted.back().instrs.push_back(instr);
        }
      }
      if (wanted == present || wanted.empty()) continue;
      Change change = context.rewriter.begin(
          {module.id()}, wanted.size() == 1 ? "all instructions run on one back end"
                                            : fmt::format("the back end changes {} times", wanted.size() - 1));
      rebuildBlocks(change, wanted);
      change.commit();
    }
  }
};

}  // namespace

const Pass& phaseConstruction() { return instanceOf<PhaseConstruction>(); }

}  // namespace passlens::passes
