// A run that the user asked for, kept so that its tensors can be looked at afterwards.
#pragma once

#include "engine/inputs/InputSource.h"
#include "engine/inputs/TopClasses.h"
#include "engine/session/SessionCache.h"

namespace passlens::engine {

struct RunRequest {
  RunOptions options;
  std::vector<InputSource> sources;  ///< One for each input of the entry module.
  std::filesystem::path labels;      ///< Empty: the model's own, or a file that lies beside it or an input.
  /// With a prompt, the record is of the last step of decoding, which replaces the entry and the inputs.
  Sequence sequence;
};

struct RunRecord {
  RunRequest request;
  std::vector<Tensor> inputs;
  /// Where it ran. Looking at the tensors of the same stage then needs no new session.
  std::shared_ptr<SessionCache> sessions = std::make_shared<SessionCache>();
  RunResult result;
  int profileRuns = 1;            ///< How many runs the times of the profile are the medians of.
  std::vector<Ranking> rankings;  ///< By output.
  std::vector<std::string> labelNotices;
  std::vector<std::string> inputNotices;
  Model model;  ///< The stage that ran.
  LabelChoice labels;
  std::optional<Generation> generation;

  /// For running these inputs again only to see tensors: with no profile, and no repeats that change nothing.
  RunOptions optionsToWatch() const;
};

/// Runs what it can of the stage, with a profile, and ranks the classes of its outputs. Throws as runStage() does.
RunRecord recordRun(const Model& stage, const std::filesystem::path& modelFile, RunRequest request,
                    std::vector<Tensor> inputs, std::shared_ptr<SessionCache> sessions,
                    const std::stop_token& stop = {});

/// Runs it again for a short while, and gives its profile the medians. Throws as runStage() does.
void steadyProfileOf(RunRecord& run, const std::stop_token& stop = {});

}  // namespace passlens::engine
