#include "passes/Registry.h"

#include <algorithm>

#include "core/support/Error.h"
#include "core/support/Text.h"
#include "passes/AllPasses.h"

namespace passlens::passes {
namespace {

constexpr std::array kPasses{
    sortOperators,     shapeInference,      foldConstants,       cancelTransposes,    cancelReshapes,    fusePadding,
    fuseScaleAndShift, fuseActivation,      removeDead,          shapeSpecialisation, treeSplitting,     densifyWeights,
    dequantizeWeights, fuseExplicitPadding, viewMaterialisation, scheduling,          phaseConstruction, memoryPlanning,
};

constexpr auto kPipelines = std::to_array<PipelineInfo>({
    {"default", "Optimises, then lowers.", "optimize,lower"},
    // Dead readers go first, because they would keep the fusions from firing.
    {"optimize", "Graph rewrites. The result is an ordinary model.",
     "remove-dead,shape-inference,fold-constants,cancel-transposes,cancel-reshapes,fuse-padding,fuse-scale-and-shift,"
     "fuse-activation"},
    // Static shapes and expanded weights give folding and fusion more to do.
    {"lower", "Makes the plan that the executor runs.",
     "shape-specialisation,tree-splitting,densify-weights,dequantize-weights,fold-constants,fuse-scale-and-shift,"
     "fuse-activation,fuse-explicit-padding,view-materialisation,scheduling,phase-construction,memory-planning"},
    {"none", "Nothing.", ""},
});

}  // namespace

std::string_view nameOf(Exactness exactness) {
  constexpr std::array<std::string_view, 3> kNames{"exact", "within rounding", "lossy"};
  return kNames[static_cast<std::size_t>(exactness)];
}

std::vector<PassInfo> allPasses() {
  std::vector<PassInfo> infos(kPasses.size());
  std::ranges::transform(kPasses, infos.begin(), [](auto pass) { return pass().info(); });
  return infos;
}

std::span<const PipelineInfo> allPipelines() { return kPipelines; }

const Pass& passNamed(std::string_view id) {
  for (const auto pass : kPasses) {
    if (pass().id() == id) return pass();
  }
  invalid("there is no pass or pipeline {}; `passlens --batch passes --list` names them", quote(id));
}

std::vector<std::string> expandPipeline(std::string_view names) {
  std::vector<std::string> ids;
  for (std::size_t at = names.find_first_not_of(", "); at != std::string_view::npos;) {
    const std::size_t end = names.find_first_of(", ", at);
    const std::string_view name = names.substr(at, end - at);
    at = names.find_first_not_of(", ", end);
    if (const auto* pipeline = std::ranges::find(kPipelines, name, &PipelineInfo::name); pipeline != kPipelines.end()) {
      std::ranges::move(expandPipeline(pipeline->steps), std::back_inserter(ids));
    } else {
      ids.emplace_back(passNamed(name).id());
    }
  }
  return ids;
}

}  // namespace passlens::passes
