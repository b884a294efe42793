#pragma once

#include "passes/Pass.h"
#include "passes/debugger/Timeline.h"

namespace passlens::passes {

/// As runPipeline(), for passes that need not be in the registry.
Timeline runPasses(const Model& model, std::span<const Pass* const> passes, const PipelineOptions& options = {},
                   Verification verification = Verification::FirstAndLast, const std::stop_token& stop = {});

}  // namespace passlens::passes
