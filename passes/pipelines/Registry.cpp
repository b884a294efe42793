#include "passes/pipelines/Registry.h"

#include "core/support/Error.h"
#include "core/support/Text.h"
#include "passes/edit/EditPasses.h"
#include "passes/fitting/FittingPasses.h"
#include "passes/graph/GraphPasses.h"
#include "passes/lowering/LoweringPasses.h"
#include "passes/pipelines/AddedPasses.h"
#include "passes/quantize/QuantizingPasses.h"
#include "passes/saving/SavingPasses.h"
#include "passes/storage/StoragePasses.h"

namespace passlens::passes {
namespace {

constexpr auto kPipelines = std::to_array<PipelineInfo>({
    {"default", "Optimises, then lowers.", "optimize,lower"},
    {"optimize", "Graph rewrites. The result is an ordinary model.", kOptimizeSteps},
    {"lower", "Makes the plan that the executor runs.", kLowerSteps},
    {"storage", "Turns data movement into views, Copies and Shuffles, and removes what it can. A part of `lower`.",
     kStorageSteps},
    {"fusion", "Groups the operators that a back end runs together. A part of `lower`.", kFusionSteps},
    {"enco", "Splits float operators as enco's importer does, and runs enco's passes in their own order.", kEncoSteps},
    {"onert", "onert's passes in its own order, with no optimisation.", kOnertSteps},
    {"plan", "The end of `lower` and `onert`: back ends, Permutes, phases, arenas and GlobalData.", kPlanSteps},
    {"fit-common", "Exact rewrites that hurt no runtime.", kFitCommonSteps},
    {"fit-gpu", "Rewrites what LiteRT's GPU accelerator refuses.", kFitGpuSteps},
    {"fit-gpu-float16", "`fit-gpu`, and rewrites of the masks and norms that overflow float16.", kFitGpuFloat16Steps},
    {"fit-micro", "Rewrites what TFLite Micro refuses, and shrinks its arena.", kFitMicroSteps},
    {"fit-ethos-u", "Rewrites what Vela would leave on the CPU.", kFitEthosUSteps},
    {"none", "Nothing.", ""},
});

const std::vector<const Pass*>& registeredPasses() {
  static const std::vector<const Pass*> kPasses = [] {
    std::vector<const Pass*> passes;
    const auto add = [&](const auto& list) {
      for (const auto pass : list) passes.push_back(&pass());
    };
    add(kGraphPasses);
    add(kFittingPasses);
    add(kQuantizingPasses);
    add(kStoragePasses);
    add(kLoweringPasses);
    add(kSavingPasses);
    add(kEditPasses);
    return passes;
  }();
  return kPasses;
}

}  // namespace

std::vector<PassInfo> allPasses() {
  std::vector<PassInfo> infos;
  for (const Pass* pass : registeredPasses()) infos.push_back(pass->info());
  for (const Pass* pass : pluginPasses()) infos.push_back(pass->info());
  return infos;
}

std::span<const PipelineInfo> allPipelines() { return kPipelines; }

const Pass& passNamed(std::string_view id) {
  for (const Pass* pass : registeredPasses()) {
    if (pass->id() == id) return *pass;
  }
  for (const Pass* pass : pluginPasses()) {
    if (pass->id() == id) return *pass;
  }
  invalid("there is no pass or pipeline {}; `passlens --batch passes --list` names them", quote(id));
}

}  // namespace passlens::passes
