#pragma once

#include "passes/Pass.h"

namespace passlens::passes {

struct PipelineInfo {
  std::string_view name;
  std::string_view summary;
  std::string_view steps;  ///< Names of passes and pipelines, joined by commas.
};

std::vector<PassInfo> allPasses();
std::span<const PipelineInfo> allPipelines();

/// Throws InvalidInput if there is no such pass.
const Pass& passNamed(std::string_view id);

/// The steps of a pipeline, which is names of pipelines and passes joined by commas. Each step is a pass's id, and then
/// any arguments, as in `quantize-weights(min_elements=1024)`. Throws InvalidInput for an unknown name or argument.
std::vector<std::string> expandPipeline(std::string_view pipeline);

/// One of those steps without its arguments.
std::string_view passIdOf(std::string_view step);

/// One step, ready to run.
class PipelineStep final : public IPass {
public:
  PipelineStep(const Pass& pass, PassArguments arguments) : pass_(&pass), arguments_(std::move(arguments)) {}

  const PassInfo& info() const override { return pass_->info(); }
  PassArguments arguments() const override { return arguments_; }
  void run(PassContext& context) const override { pass_->run(context); }
  bool keepsLowering() const override { return pass_->keepsLowering(); }
  bool keepsPlan() const override { return pass_->keepsPlan(); }
  bool repairs() const override { return pass_->repairs(); }

private:
  const Pass* pass_;
  PassArguments arguments_;
};

/// Throws as expandPipeline() does.
std::vector<PipelineStep> parsePipeline(std::string_view pipeline);

}  // namespace passlens::passes
