// Makes and measures quantised versions of one model. It calibrates once, so each version takes little time.
#pragma once

#include "engine/quantize/Choices.h"
#include "engine/quantize/Dataset.h"
#include "engine/verdict/OutputJudge.h"
#include "passes/PipelineOptions.h"

namespace passlens::engine::quantize {

/// Told what is being worked on, in a few words. It may be empty.
using Progress = std::function<void(const std::string& activity)>;

struct WorkshopSettings {
  Recipe base;  ///< Its rules do not matter.
  bool integersOnly = false;
  FileFormat format = FileFormat::Tflite;
  int threads = 1;
};

struct Candidate {
  Recipe recipe;
  Assignment assignment;
  Cost estimate;
  Model model;
  std::uint64_t bytes = 0;
  std::vector<OutputError> outputs;  ///< On the held-back inputs, on PassLens's default back end.
  double sqnr = 0;                   ///< The lowest of any output, and of any group of values in one.
  double forgoneSqnr = 0;            ///< What a slower model within the same size would add, if that is much.
  std::optional<double> score;       ///< By the metric of the goal, if that has one.
};

class Workshop {
public:
  /// Throws InvalidInput if the model has errors or nothing to quantise, or if the inputs do not fit it.
  Workshop(Model source, Dataset dataset, WorkshopSettings settings, const Progress& progress,
           const std::stop_token& stop);

  /// Any recipe will do. One with other remedies than the base may have to be calibrated anew. Any thread may call it.
  Candidate make(const Recipe& recipe, const std::stop_token& stop) const;
  Recipe recipeFor(const Assignment& assignment) const;

  /// The errors of outputs that were computed elsewhere, for each of the held-back inputs.
  std::vector<OutputError> judge(std::span<const OutputValues> outputs) const;
  /// The held-back inputs, in the types that the candidate takes.
  std::vector<Tensor> heldBackInput(const Model& candidate, std::size_t index) const;

  const Model& source() const { return source_; }
  std::uint64_t sourceBytes() const { return sourceBytes_; }
  /// What a file takes beside the bytes of an assignment.
  double fixedBytes() const { return fixedBytes_; }
  bool splitsOutputs() const { return !reference_.isCopyOf(source_); }
  const Dataset& dataset() const { return dataset_; }
  const WorkshopSettings& settings() const { return settings_; }
  const Choices& choices() const { return choices_; }
  /// With these, a recipe's pipeline gives the same model anywhere.
  const passes::PipelineOptions& options() const { return options_; }

private:
  std::vector<OutputValues> runHeldBack(const Model& model, const std::stop_token& stop) const;

  Model source_;
  Dataset dataset_;
  WorkshopSettings settings_;
  passes::PipelineOptions options_;
  std::uint64_t sourceBytes_ = 0;
  double fixedBytes_ = 0;
  Choices choices_;
  std::vector<std::vector<Tensor>> heldBack_;
  /// The source, unless its outputs have been split.
  Model reference_;
  std::vector<OutputValues> expected_;
};

/// The size of its file. For the text form, it is that of the model as a .tflite.
std::uint64_t sourceBytesOf(const Model& model);

double lowestSqnrOf(std::span<const OutputError> outputs);

/// Leaves out of the recipe what the dataset cannot support. Throws InvalidInput if it needs ranges from random inputs.
Recipe restrictedTo(const Dataset& dataset, Recipe recipe, bool integersOnly);

}  // namespace passlens::engine::quantize
