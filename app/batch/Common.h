// What several batch commands do alike.
#pragma once

#include "app/batch/Command.h"

namespace passlens::app {

Model openModel(const Arguments& arguments);

/// Lists the diagnostics in the JSON, and prints the warnings to standard error.
void reportDiagnostics(std::span<const Diagnostic> diagnostics, Report& report);

/// From --backend, --signature and --shape.
passes::PipelineOptions pipelineOptionsOf(const Arguments& arguments, const Model& model);

/// Splits NAME=VALUE, where NAME is an input's name in a signature, its tensor's name or its position. A model with one
/// input needs no NAME. Gives the input's position.
std::pair<std::size_t, std::string> resolveInput(const Model& model, ModuleId entry, const std::string& assignment);

/// The timeline of --pipeline up to --after. Without either, that of `fallback`.
passes::Timeline timelineUpTo(const Arguments& arguments, const Model& model, std::string_view fallback);

/// Name, type, shape and quantisation.
Json tensorJson(std::string_view name, const TensorSpec& spec);

void notice(std::string_view text);

}  // namespace passlens::app
