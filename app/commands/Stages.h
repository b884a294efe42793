// From the options to a model and its stages.
#pragma once

#include "app/commands/Options.h"
#include "core/formats/ModelFile.h"
#include "engine/session/RunOptions.h"
#include "engine/timeline/Timeline.h"

namespace passlens::app {

LoadedFile openFile(const ModelOptions& options);
inline Model openModel(const ModelOptions& options) { return openFile(options).model; }

/// Throws InvalidInput if writing this file would destroy the model.
void requireNotTheModel(const std::filesystem::path& output, const ModelOptions& model);

/// From --signature, --shape and the options of lowering.
passes::PipelineOptions pipelineOptionsOf(const StageOptions& stage, const Model& model);

engine::RunOptions runOptionsOf(const passes::PipelineOptions& options);

/// Splits NAME=VALUE, where NAME is an input's name in a signature, its tensor's name or its position. A model with one
/// input needs no NAME. Gives the input's position.
std::pair<std::size_t, std::string> resolveInput(const Model& model, ModuleId entry, const std::string& assignment);

/// The timeline of --pipeline, or else of `fallback`, up to --after and without what --disable names.
engine::Timeline runTimeline(const StageOptions& stage, const Model& model, std::string_view fallback,
                             passes::PipelineOptions options,
                             engine::Verification verification = engine::Verification::FirstAndLast);
engine::Timeline runTimeline(const StageOptions& stage, const Model& model, std::string_view fallback);

/// As Timeline::result(), but a pass that fails on a sound model is a failed check, not bad input.
const Model& finalStage(const engine::Timeline& timeline);

}  // namespace passlens::app
