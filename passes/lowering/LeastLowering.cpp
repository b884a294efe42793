#include "passes/lowering/LeastLowering.h"

#include <algorithm>

#include "core/ir/Casting.h"
#include "core/ir/Lifetimes.h"
#include "core/ir/Naming.h"
#include "core/ir/Verifier.h"
#include "passes/lowering/LoweringPasses.h"

namespace passlens::passes {
namespace {

bool isScheduled(const Module& module) {
  return std::ranges::all_of(module.program(), [&](InstrId instr) { return module[instr].backend.has_value(); });
}

bool isPlanned(const Module& module) {
  return std::ranges::all_of(arenaLifetimes(module),
                             [&](const Lifetime& lifetime) { return module[lifetime.bag].slot.has_value(); });
}

}  // namespace

Model lowerToRun(const Model& stage, const PipelineOptions& options, const std::stop_token& stop) {
  Rewriter rewriter(stage, "least-lowering");
  PassContext context{rewriter, options, stop};
  for (const auto pass : {shapeSpecialisation, treeSplitting, densifyWeights, dequantizeWeights, viewMaterialisation}) {
    applyPass(pass(), context);
  }
  const bool reshaped = rewriter.rewriteCount() > 0;
  if (!std::ranges::all_of(rewriter.model().modules(), isScheduled)) applyPass(scheduling(), context);
  applyPass(phaseConstruction(), context);
  if (!std::ranges::all_of(rewriter.model().modules(), isPlanned)) applyPass(memoryPlanning(), context);
  // Strided views and Shuffles may not fit bags of other sizes.
  if (reshaped) throwIfErrors(verify(rewriter.model()));
  return rewriter.model();
}

std::vector<Diagnostic> findUnsupported(const Model& lowered, ModuleId entry) {
  std::vector<Diagnostic> found;
  std::vector<ModuleId> reached{entry};
  std::vector<bool> seen(lowered.modules().size());
  for (std::size_t next = 0; next < reached.size(); ++next) {
    const Module& module = lowered[reached[next]];
    if (seen[module.id().value]) continue;
    seen[module.id().value] = true;
    for (const InstrId instr : module.program()) {
      if (!module[instr].backend) {
        found.push_back({Severity::Error,
                         {module.id(), instr},
                         describe(module, instr) + " cannot run: " + module[instr].fallbackReason});
      } else if (const auto* eval = safe_cast<Eval>(&module[instr])) {
        std::ranges::copy(calledModules(module[eval->root].attributes), std::back_inserter(reached));
      }
    }
  }
  return found;
}

}  // namespace passlens::passes
