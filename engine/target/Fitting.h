#pragma once

#include "engine/target/TargetReport.h"
#include "passes/PipelineOptions.h"

namespace passlens::engine {

/// How to make a model suit a target. It is only a pipeline and its options, so it can be stepped and checked.
struct Fitting {
  std::string pipeline;
  passes::PipelineOptions options;  ///< With the rewrites switched off that would make something the target lacks.
  TargetReport before, after;
  /// Of the target's outputs after fitting, beside those that PassLens gives for the model as it was. Nothing if one of
  /// the two gives none.
  std::optional<double> leastSqnr;
  std::optional<double> leastSqnrBefore;
  std::vector<std::string> notes;

  /// Whether the target gave sound outputs before, and now gives ones that are far off.
  bool ruinsOutputs() const;
};

/// Runs `pipeline` and then the target's own passes, and asks the target about the result. `inputs` are for the
/// options' entry. Throws as askTarget() does, and what stopped the pipeline.
Fitting fitToTarget(const Model& model, const Target& target, std::string_view pipeline,
                    passes::PipelineOptions options, std::span<const Tensor> inputs, const std::stop_token& stop = {});

/// Renews `after` and `leastSqnr`, for a stage other than the end of the fitting's pipeline.
void reassess(Fitting& fitting, const Model& original, const Model& stage, std::span<const Tensor> inputs,
              const std::stop_token& stop = {});

}  // namespace passlens::engine
