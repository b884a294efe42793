#pragma once

#include <stop_token>

#include "core/ir/Model.h"
#include "passes/PipelineOptions.h"

namespace passlens::engine {

/// Gives a sound stage, half-lowered ones too, the least lowering that lets it run. It fuses and folds nothing, but
/// expands stored weights. Back ends, phases, fused groups and offsets that the stage has already are kept.
Model lowerToRun(const Model& stage, const passes::PipelineOptions& options, const std::stop_token& stop = {});

/// The instructions that no back end took, in the entry module and in those that it calls.
std::vector<Diagnostic> findUnsupported(const Model& lowered, ModuleId entry);

/// Throws Unsupported with the list that findUnsupported() gave, unless that is empty.
void throwIfUnsupported(std::span<const Diagnostic> found);

}  // namespace passlens::engine
