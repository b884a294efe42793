#pragma once

#include <stop_token>

#include "core/ir/Rewriter.h"
#include "passes/PipelineOptions.h"

namespace passlens::passes {

/// The model after one pass, and how it came to be so.
struct Stage {
  std::string pass;  ///< Empty for the first stage, which is the model as it was opened.
  Model model;
  Journal journal;
  double seconds = 0;
  std::vector<Diagnostic> diagnostics;  ///< The verifier's, if the stage was verified.
  std::string failure;                  ///< Why the pipeline stopped here, if it did.
};

struct Timeline {
  std::vector<Stage> stages;
  std::exception_ptr error;  ///< What stopped the pipeline at its last stage, if anything did.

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
Timeline runPipeline(const Model& model, std::string_view pipeline, const PipelineOptions& options = {},
                     Verification verification = Verification::FirstAndLast, const std::stop_token& stop = {});

}  // namespace passlens::passes
