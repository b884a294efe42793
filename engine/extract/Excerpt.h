// A part of a model as a model of its own, with values to run it on.
#pragma once

#include "engine/extract/ModuleCopy.h"
#include "engine/extract/Part.h"
#include "engine/session/CapturedValues.h"

namespace passlens::engine {

struct Excerpt {
  Part part;
  Model model;                    ///< The part is its first module. The others are those that it calls.
  std::vector<ModuleId> sources;  ///< For each module, the one that it was copied from.
  std::vector<Tensor> inputs;
  std::vector<Tensor> outputs;  ///< Empty until it has been run, and if it cannot be.
  std::vector<std::string> notices;
};

/// An input that was not captured gets seeded random values. Every folded bag must have been captured.
Excerpt makeExcerpt(const Model& stage, const Part& part, const CapturedValues& values, Numbering numbering);

/// Runs it on its inputs, or adds a notice of why it cannot be run.
void computeOutputs(Excerpt& excerpt, const RunOptions& options, const std::stop_token& stop = {});

/// The selection with the values that it meets when the stage runs on these inputs.
/// Throws InvalidInput for a stage with errors or a selection that computes nothing, Unsupported and Cancelled.
Excerpt extract(const Model& stage, const Selection& selection, std::span<const Tensor> inputs,
                const RunOptions& options = {}, const std::stop_token& stop = {});

}  // namespace passlens::engine
