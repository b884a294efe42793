#include "passes/lowering/LeastLowering.h"

#include <algorithm>

#include "core/ir/Casting.h"
#include "core/ir/GlobalData.h"
#include "core/ir/Lifetimes.h"
#include "core/ir/Naming.h"
#include "core/ir/Queries.h"
#include "core/ir/Verifier.h"
#include "core/support/Error.h"
#include "passes/lowering/BackendChoices.h"
#include "passes/lowering/LowerInfo.h"
#include "passes/lowering/LoweringPasses.h"

namespace passlens::passes {
namespace {

bool isOnDevice(std::optional<BackendKind> backend) { return backend && !usesHostMemory(*backend); }

bool usesDevice(const Module& module) {
  return std::ranges::any_of(module.program(), [&](InstrId instr) { return isOnDevice(module[instr].backend); });
}

/// An instruction that no back end takes says why.
bool isScheduled(const Module& module, const PipelineOptions& options) {
  BackendChoices choices(module, options.lowering.device);
  return std::ranges::all_of(module.program(), [&](InstrId id) {
    const Instr& instr = module[id];
    return isOnDevice(instr.backend) ? !choices.decline(id, *instr.backend)
                                     : instr.backend || !instr.fallbackReason.empty();
  });
}

/// Whether only Permutes reach from one memory into the other.
bool hasItsPermutes(const Module& module) {
  if (!usesDevice(module)) return true;
  const auto isBagOnDevice = [&](BagId bag) { return isOnDevice(ownerOf(module, bag)); };
  for (const InstrId instr : module.program()) {
    if (isPermute(module[instr]) || !module[instr].backend) continue;
    for (const std::vector<BagId>& bags : {bagsRead(module, instr), bagsWritten(module, instr)}) {
      for (const BagId bag : bags) {
        if (!module[bag].isConstant() && isBagOnDevice(bag) != isOnDevice(module[instr].backend)) return false;
      }
    }
  }
  return std::ranges::none_of(module.outputs(), [&](OutputId output) {
    return !module[module[output].bag].isConstant() && isBagOnDevice(module[output].bag);
  });
}

bool isPlanned(const Module& module) {
  return std::ranges::all_of(arenaLifetimes(module), [&](const Lifetime& lifetime) {
    const std::optional<ArenaSlot>& slot = module[lifetime.bag].slot;
    return slot && isOnDevice(slot->backend) == isOnDevice(ownerOf(module, lifetime.bag));
  });
}

bool hasGlobalData(const Module& module) {
  return std::ranges::any_of(module.outputs(), [&](OutputId output) { return module[output].offsets.has_value(); });
}

}  // namespace

Model lowerToRun(const Model& stage, const PipelineOptions& options, const std::stop_token& stop) {
  Rewriter rewriter(stage, "least-lowering");
  PassContext context{rewriter, options, stop};
  const std::span<const Module> modules = rewriter.model().modules();
  for (const auto pass :
       {flexLowering, shapeSpecialisation, treeSplitting, densifyWeights, dequantizeWeights, viewMaterialisation}) {
    applyPass(pass(), context);
  }
  // Strided views and Shuffles may not fit bags of other sizes.
  if (rewriter.rewriteCount() > 0) throwIfErrors(verify(rewriter.model()));

  if (!std::ranges::all_of(modules, [&](const Module& module) { return isScheduled(module, options); }))
    applyPass(scheduling(), context);
  if (!std::ranges::all_of(modules, hasItsPermutes)) {
    applyPass(permutationInsertion(), context);
    applyPass(permutationElimination(), context);
  }
  applyPass(phaseConstruction(), context);
  if (!std::ranges::all_of(modules, isPlanned)) applyPass(memoryPlanning(), context);
  // Shaders trust their packed operands, so those of a text file are made afresh.
  const bool trusted = stage.info().format != FileFormat::Coco && std::ranges::all_of(modules, hasGlobalData);
  if (std::ranges::any_of(modules, usesDevice) && !trusted) applyPass(globalDataGeneration(), context);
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

void throwIfUnsupported(std::span<const Diagnostic> found) try {
  throwIfErrors(found);
} catch (const InvalidInput& list) {
  throw Unsupported(list.what());
}

}  // namespace passlens::passes
