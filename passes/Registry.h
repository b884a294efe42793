#pragma once

#include <span>
#include <string>
#include <vector>

namespace passlens::passes {

class Pass;

/// What a pass may do to results. A lossy pass runs only when it is named.
enum class Exactness { Exact, WithinRounding, Lossy };
std::string_view nameOf(Exactness exactness);

struct PassInfo {
  std::string_view id;
  std::string_view summary;
  Exactness exactness;
};

struct PipelineInfo {
  std::string_view name;
  std::string_view summary;
  std::string_view steps;  ///< Names of passes and pipelines, joined by commas.
};

std::vector<PassInfo> allPasses();
std::span<const PipelineInfo> allPipelines();

/// Throws InvalidInput if there is no such pass.
const Pass& passNamed(std::string_view id);

/// The pass ids for names of pipelines and passes joined by commas. Throws InvalidInput for an unknown name.
std::vector<std::string> expandPipeline(std::string_view names);

}  // namespace passlens::passes
