#include "engine/session/RunOptions.h"

#include <algorithm>

namespace passlens::engine {

std::vector<BackendId> backendsAskedFor(const RunOptions& options) {
  const passes::LoweringOptions& lowering = options.lowering;
  std::vector<BackendId> asked{options.backend};
  if (lowering.scheduler == passes::SchedulerKind::Heft)
    asked.insert(asked.end(), lowering.fallbacks.begin(), lowering.fallbacks.end());
  for (const auto& [index, backend] : lowering.byIndex) asked.push_back(backend);
  for (const auto* overrides : {&lowering.byName, &lowering.byKind}) {
    for (const auto& [name, backend] : *overrides) asked.push_back(backend);
  }
  return asked;
}

bool asksForFloat16(const RunOptions& options) {
  return options.lowering.device.float16 && !std::ranges::all_of(backendsAskedFor(options), usesHostMemory);
}

passes::PipelineOptions pipelineOptionsFor(const RunOptions& options, std::span<const Tensor> inputs) {
  passes::PipelineOptions pipeline{options.backend, options.entry, {}, options.lowering};
  for (std::size_t i = 0; i < inputs.size(); ++i) pipeline.inputShapes[i] = inputs[i].shape;
  return pipeline;
}

}  // namespace passlens::engine
