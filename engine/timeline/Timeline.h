#pragma once

#include <stop_token>

#include "core/ir/Rewriter.h"
#include "passes/Pass.h"

namespace passlens::engine {

/// The model after one pass, and how it came to be so.
struct Stage {
  std::string pass;  ///< Empty for the first stage, which is the model as it was opened.
  Model model;
  Journal journal;
  double seconds = 0;
  std::vector<Diagnostic> diagnostics;  ///< The verifier's, if the stage was verified.
  std::string failure;                  ///< Why the pipeline stopped here, if it did.
  std::string arguments;                ///< Those that the pipeline gave the pass, as it writes them. Usually empty.
  bool usedSamples = false;  ///< Whether the pass asked about sample inputs, so that others might change what it does.
};

struct Timeline {
  std::vector<Stage> stages;
  std::exception_ptr error;  ///< What stopped the pipeline at its last stage, if anything did.
  std::size_t edits = 0;     ///< So many stages after the first are the user's edits. The pipeline comes after them.

  /// What the pipeline was given: the model as opened, with the edits. The inputs of runs are for this.
  const Model& source() const { return stages[edits].model; }
  /// The last stage's model. Throws `error` if the pipeline stopped early.
  const Model& result() const;

  /// The model part of the way from stage - 1 to `stage`, after that many of its rewrites.
  Model modelAt(std::size_t stage, std::size_t rewrites) const;
};

/// EveryPass also checks the touched entities after every rewrite.
enum class Verification { FirstAndLast, EveryPass };

/// Runs pipelines and passes, named as for expandPipeline(). A model with errors gets only its first stage. A pass that
/// throws or breaks the IR ends the timeline with the state that it left. Throws Cancelled, and InvalidInput for an
/// unknown name.
Timeline runPipeline(const Model& model, std::string_view pipeline, const passes::PipelineOptions& options = {},
                     Verification verification = Verification::FirstAndLast, const std::stop_token& stop = {});

/// The same for passes that need not be in the registry.
Timeline runPasses(const Model& model, std::span<const passes::IPass* const> passes,
                   const passes::PipelineOptions& options = {}, Verification verification = Verification::FirstAndLast,
                   const std::stop_token& stop = {});

}  // namespace passlens::engine
