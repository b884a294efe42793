// From the options to the inputs of a run.
#pragma once

#include "app/batch/Options.h"
#include "engine/session/Session.h"

namespace passlens::app {

/// Where each input of the entry module comes from.
std::vector<engine::InputSource> inputSourcesOf(const InputOptions& given, const Model& model,
                                                const passes::PipelineOptions& options);

/// The inputs that the options give, and seeded random ones for the rest, with the options that suit their shapes.
struct PreparedRun {
  std::vector<Tensor> inputs;
  engine::RunOptions run;
  passes::PipelineOptions pipeline;
  engine::Scope scope;  ///< For a value check.
};
PreparedRun prepareRun(const StageOptions& stage, const InputOptions& given, const Model& model,
                       const ValueCheckOptions& check = {});

}  // namespace passlens::app
