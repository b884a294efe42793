#pragma once

#include "passes/Pass.h"

namespace passlens::passes {

/// Whether a call's results follow from constants alone. Of Shape and Rank's input, only the shape must be known.
bool hasConstantInputs(const OpCall& call);

/// The results of such a call, from the reference kernels. Throws as they do.
std::vector<Tensor> computeNow(const OpCall& call, const std::stop_token& stop);

/// Replaces an operation by its results, or declines if a result is a model output or cannot be computed.
void foldOperation(const Site<Instr>& site, const Operation& operation, const OpCall& call, std::string reason);

}  // namespace passlens::passes
