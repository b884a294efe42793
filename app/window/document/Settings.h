#pragma once

#include "core/support/Text.h"
#include "engine/timeline/Snapshot.h"
#include "engine/timeline/Stepping.h"
#include "passes/pipelines/Registry.h"

namespace passlens::app {

/// What the user has set for the timeline and the debugger, beside the pipeline itself.
struct Settings {
  passes::PipelineOptions options;  ///< Runs take their back ends from these. Samples here replace the run's inputs.
  std::set<std::string> skippedPasses;  ///< In all their runs.
  std::vector<engine::Breakpoint> breakpoints;
  std::optional<engine::Moment> base;  ///< What every step is compared with, in place of the step before it.
};

using SettingsChange = std::function<void(Settings&)>;

inline std::string withoutSkippedPasses(const std::string& pipeline, const Settings& settings) {
  if (settings.skippedPasses.empty()) return pipeline;
  std::vector<std::string> ids = passes::expandPipeline(pipeline);
  std::erase_if(
      ids, [&](const std::string& id) { return settings.skippedPasses.contains(std::string(passes::passIdOf(id))); });
  return join(ids, ",");
}

inline std::string breakpointText(const engine::Breakpoint& breakpoint) {
  constexpr std::array kWords{"pass ", "", "any ", "a fault", "a value mismatch"};
  return std::string("Break on ") + kWords[static_cast<int>(breakpoint.kind)] + breakpoint.name;
}

inline void clearOverrides(Settings& settings) {
  passes::LoweringOptions& lowering = settings.options.lowering;
  lowering.byIndex.clear();
  lowering.byName.clear();
  lowering.byKind.clear();
}

inline void switchAllOn(Settings& settings) {
  settings.skippedPasses.clear();
  settings.options.disabledRewrites.clear();
}

}  // namespace passlens::app
