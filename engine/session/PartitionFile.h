#pragma once

#include <string_view>

#include "core/ir/Model.h"
#include "passes/PipelineOptions.h"

namespace passlens::engine {

/// Takes the default back end and the overrides from the text of a circle-partitioner .part file. Its names for back
/// ends are ours, or onert's: acl_cl, gpu and gpu_cl mean vulkan; acl_neon, ruy and xnnpack mean cpu.
/// A group of the file's own gets the back end that a section [groups] gives it, or else one that no other group has.
/// Returns a notice for each group of that last kind. Throws InvalidInput with the line.
std::vector<std::string> applyPartitionFile(std::string_view text, passes::PipelineOptions& options);

/// Takes one override, WHAT=BACKEND. WHAT is an operator (Conv2D or CONV_2D), an index (12), a range (3-9), or either
/// of those after a subgraph (1:12). Throws InvalidInput, also for a range of more than 2^20 indices, unless
/// `model` is given and has no operator beyond the first 2^20 of them.
void applyOverride(std::string_view assignment, passes::LoweringOptions& options, const Model* model = nullptr);

}  // namespace passlens::engine
