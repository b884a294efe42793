#include "engine/session/LeastLowering.h"

#include <algorithm>

#include "core/ir/Casting.h"
#include "core/ir/Lifetimes.h"
#include "core/ir/Naming.h"
#include "core/ir/Queries.h"
#include "core/ir/Verifier.h"
#include "core/support/Error.h"
#include "engine/session/SampleSessions.h"
#include "passes/lowering/BackendChoices.h"
#include "passes/lowering/LowerInfo.h"
#include "passes/lowering/LoweringPasses.h"
#include "passes/lowering/PhaseConstruction.h"

namespace passlens::engine {
namespace {

bool isOnDevice(std::optional<BackendId> backend) { return backend && !usesHostMemory(*backend); }

bool usesDevice(const Module& module) {
  return std::ranges::any_of(module.program(), [&](InstrId instr) { return isOnDevice(module[instr].backend); });
}

/// An instruction that no back end takes says why.
bool isScheduled(const Module& module, const passes::PipelineOptions& options) {
  passes::BackendChoices choices(module, options.lowering.device);
  return std::ranges::all_of(module.program(), [&](InstrId id) {
    const Instr& instr = module[id];
    return isOnDevice(instr.backend) ? !choices.decline(id, *instr.backend)
                                     : instr.backend || !instr.fallbackReason.empty();
  });
}

/// Whether only Permutes reach from one memory into the other.
bool hasItsPermutes(const Module& module) {
  if (!usesDevice(module)) return true;
  const auto isBagOnDevice = [&](BagId bag) { return isOnDevice(passes::ownerOf(module, bag)); };
  for (const InstrId instr : module.program()) {
    if (passes::isPermute(module[instr]) || !module[instr].backend) continue;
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
    return slot && isOnDevice(slot->backend) == isOnDevice(passes::ownerOf(module, lifetime.bag));
  });
}

bool hasGlobalData(const Module& module) {
  const auto isPlaced = [&](auto arg) { return module[arg].offsets.has_value(); };
  return std::ranges::all_of(module.inputs(), isPlaced) && std::ranges::all_of(module.outputs(), isPlaced);
}

}  // namespace

Model lowerToRun(const Model& stage, const passes::PipelineOptions& options, const std::stop_token& stop) {
  Rewriter rewriter(stage, "least-lowering");
  const SampleSessions samples(stage, options, stop);
  passes::PassContext context{rewriter, options, stop, &samples};
  const std::span<const Module> modules = rewriter.model().modules();
  for (const auto pass : {passes::flexLowering, passes::shapeSpecialisation, passes::treeSplitting,
                          passes::densifyWeights, passes::dequantizeWeights, passes::viewMaterialisation}) {
    passes::applyPass(pass(), context);
  }
  // Strided views and Shuffles may not fit bags of other sizes.
  if (rewriter.rewriteCount() > 0) throwIfErrors(verify(rewriter.model()));

  const bool wasScheduled =
      std::ranges::all_of(modules, [&](const Module& module) { return isScheduled(module, options); });
  if (!wasScheduled) passes::applyPass(passes::scheduling(), context);
  const bool wasPhased = std::ranges::all_of(modules, passes::hasItsPhases);
  // A text file may have been written before there were such marks, or by hand.
  if (!wasScheduled || !wasPhased || stage.info().format == FileFormat::Coco)
    passes::applyPass(passes::kernelSelection(), context);
  if (!std::ranges::all_of(modules, hasItsPermutes)) {
    passes::applyPass(passes::permutationInsertion(), context);
    passes::applyPass(passes::permutationElimination(), context);
  }
  const auto constructMissingPhases = [&] {
    if (!std::ranges::all_of(modules, passes::hasItsPhases)) passes::applyPass(passes::phaseConstruction(), context);
  };
  constructMissingPhases();
  if (!std::ranges::all_of(modules, isPlanned)) {
    passes::applyPass(passes::memoryPlanning(), context);
    // A bag may have moved between the host and a device, and the Permutes around it with it.
    if (std::ranges::any_of(modules, usesDevice)) constructMissingPhases();
  }
  if (!std::ranges::all_of(modules, hasGlobalData)) passes::applyPass(passes::globalDataGeneration(), context);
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

}  // namespace passlens::engine
