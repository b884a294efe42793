// From the options to the inputs of a run.
#pragma once

#include "app/commands/Options.h"
#include "engine/session/Session.h"

namespace passlens::app {

/// Where each input of the entry module comes from.
std::vector<engine::InputSource> inputSourcesOf(const InputOptions& given, const Model& model,
                                                const passes::PipelineOptions& options);

/// With --tokens, the signature becomes that of the first step.
StageOptions startingSequence(StageOptions stage, const InputOptions& given, const Model& model);

/// Takes the caller's sets of inputs out of the options, or --input-dir if it holds many sets rather than one.
engine::InputSets takeInputSets(InputOptions& given, const Module& entry);

/// The inputs that the options give, and seeded random ones for the rest, with the options that suit their shapes.
struct PreparedRun {
  std::vector<Tensor> inputs;
  engine::RunOptions run;
  passes::PipelineOptions pipeline;
  engine::Scope scope;  ///< For a value check.
};
PreparedRun prepareRun(const StageOptions& stage, const InputOptions& given, const Model& model,
                       const ValueCheckOptions& check = {});
/// The same, but --input-dir may hold many sets. Passes and value checks get them all, and a run the first.
PreparedRun prepareSampledRun(const StageOptions& stage, InputOptions given, const Model& model,
                              const ValueCheckOptions& check);

}  // namespace passlens::app
