// The part of `run` that tells what the model has found in its picture, and draws it.
#pragma once

#include "app/commands/Options.h"
#include "app/commands/Results.h"
#include "engine/answers/Answer.h"

namespace passlens::app {

struct AnswerOptions {
  std::vector<std::string> meaning;
  std::string picture;
  std::vector<std::string> beside;
  std::string runner;
  std::string python;
};

void addAnswerOptions(CLI::App& command, AnswerOptions& options);

/// Checks the options before anything runs, and then reports a run.
class AnswerReporter {
public:
  /// A target that heeds --float16 takes it out of the stage's options.
  AnswerReporter(AnswerOptions options, const ModelOptions& source, StageOptions& stage);

  /// `pipeline` is what the run's stage was made with. Gives whether it found boxes, a mask or points.
  bool report(const Model& opened, const passes::PipelineOptions& pipeline, engine::FinishedRun run,
              Report& report) const;

private:
  std::vector<engine::Neighbour> neighbours(const Model& opened, const passes::PipelineOptions& pipeline) const;

  AnswerOptions options_;
  engine::Correction correction_;
  std::string modelName_;
  std::map<std::string, engine::Target> targets_;  ///< By the words that name them.
  StageOptions stage_;
};

}  // namespace passlens::app
