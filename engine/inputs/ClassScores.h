// Tells a classifier's output from a detector's slots, an embedding, coordinates and the like.
#pragma once

#include "core/ir/Model.h"

namespace passlens {

/// Whether the values are real numbers, two or more, along a single axis. A dynamic extent may turn out either way.
bool isOneRow(const TensorSpec& spec);

/// Whether this output is one row with a score for each class, so that its largest element is the model's answer.
/// The operators that compute it decide; docs/inputs.md says how. `labelsFit` says that the user has a label for each
/// element, which settles what the graph leaves open. The labels packed with the model count in the same way.
bool holdsClassScores(const Model& model, ModuleId module, std::size_t outputIndex, bool labelsFit = false);

}  // namespace passlens
