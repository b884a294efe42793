#include "engine/session/KernelComparison.h"

#include "core/ir/Casting.h"
#include "core/support/Error.h"
#include "passes/lowering/BackendChoices.h"
#include "runtime/BackendRegistry.h"

namespace passlens::engine {

std::vector<KernelChoice> compareKernels(const Module& module, InstrId instr, const runtime::BackendOptions& options) {
  passes::BackendChoices choices(module, options);
  const runtime::KernelReport undecided{isa<Eval>(module[instr]) ? "chosen when the shapes are known" : "strided copy"};
  std::vector<KernelChoice> comparison;
  for (const BackendId backend : runtime::choosableBackends()) {
    KernelChoice& choice = comparison.emplace_back(KernelChoice{backend});
    try {
      choice.refusal = choices.decline(instr, backend).value_or("");
      if (choice.refusal.empty()) choice.report = choices.report(instr, backend).value_or(undecided);
    } catch (const Error& error) {
      choice.refusal = error.what();
    }
  }
  return comparison;
}

}  // namespace passlens::engine
