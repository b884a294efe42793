// What several batch commands do alike.
#pragma once

#include "app/batch/Command.h"
#include "passes/debugger/ValueCheck.h"
#include "views/inputs/InputSource.h"

namespace passlens::app {

Model openModel(const Arguments& arguments);

/// Lists the diagnostics in the JSON, and prints the warnings to standard error.
void reportDiagnostics(std::span<const Diagnostic> diagnostics, Report& report);

/// From --signature, --shape and the options of lowering.
passes::PipelineOptions pipelineOptionsOf(const Arguments& arguments, const Model& model);

/// Splits NAME=VALUE, where NAME is an input's name in a signature, its tensor's name or its position. A model with one
/// input needs no NAME. Gives the input's position.
std::pair<std::size_t, std::string> resolveInput(const Model& model, ModuleId entry, const std::string& assignment);

/// The timeline of --pipeline, or else of `fallback`, up to --after and without what --disable names.
passes::Timeline runTimeline(const Arguments& arguments, const Model& model, std::string_view fallback,
                             passes::PipelineOptions options, passes::Verification verification);
passes::Timeline runTimeline(const Arguments& arguments, const Model& model, std::string_view fallback);

/// Where the options say that each input of the entry module comes from.
std::vector<views::InputSource> inputSourcesOf(const Arguments& arguments, const Model& model,
                                               const passes::PipelineOptions& options);

/// The inputs that the options give, and seeded random ones for the rest, with the options that suit their shapes.
struct PreparedRun {
  std::vector<Tensor> inputs;
  passes::RunOptions run;
  passes::PipelineOptions pipeline;
};
PreparedRun prepareRun(const Arguments& arguments, const Model& model);

/// As Timeline::result(), but a pass that fails on a sound model is a failed check, not bad input.
const Model& finalStage(const passes::Timeline& timeline);

Json mismatchJson(const passes::Timeline& timeline, const passes::ValueMismatch& mismatch);

/// Name, type, shape and quantisation.
Json tensorJson(std::string_view name, const TensorSpec& spec);

/// Indented, and valid UTF-8 whatever the names in it.
std::string jsonText(const Json& json);

void notice(std::string_view text);

}  // namespace passlens::app
