// The rules that LiteRT holds a model to, beyond those that PassLens needs to run it. See docs/diagnostics.md.
#pragma once

#include "core/ir/Model.h"

namespace passlens {

/// The broken rules that stop LiteRT from loading the model, as errors, each on its operator. The model must have
/// passed verify(), which lists the same ones as warnings, because PassLens may still be able to run it.
std::vector<Diagnostic> loadRefusals(const Model& model);
/// Likewise, those that make LiteRT give wrong values.
std::vector<Diagnostic> wrongComputations(const Model& model);

}  // namespace passlens
