#pragma once

#include <stop_token>

#include "engine/session/RunOptions.h"
#include "passes/Samples.h"

namespace passlens::engine {

/// Lets passes run their stage on the samples of a pipeline's options.
class SampleSessions final : public passes::SampleRunner {
public:
  /// `first` is the stage whose inputs the samples are for. The options must outlive this.
  SampleSessions(Model first, const passes::PipelineOptions& options, std::stop_token stop)
      : first_(std::move(first)), options_(options), stop_(std::move(stop)) {}

  bool areGiven() const override { return options_.samples && options_.samples->count > 0; }
  std::size_t count() const override { return areGiven() ? options_.samples->count : 1; }
  void observe(const Model& stage, std::span<const Location> watch, const Observer& observer) const override;
  std::map<Location, double> timeInstrs(const Model& stage, BackendId backend) const override;
  std::any& measurements() const override { return measurements_; }

private:
  ModuleId entryOf(std::size_t sample) const;
  std::vector<Tensor> inputsOf(const Model& stage, std::size_t sample) const;

  Model first_;
  const passes::PipelineOptions& options_;
  std::stop_token stop_;
  mutable std::any measurements_;
};

/// One set of inputs as the samples of a pipeline.
std::shared_ptr<const passes::SampleInputs> oneSample(std::vector<Tensor> inputs);

}  // namespace passlens::engine
