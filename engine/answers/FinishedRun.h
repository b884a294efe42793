// A run whose answer is to be shown, and the runs that are shown beside it.
#pragma once

#include <stop_token>

#include "engine/inputs/InputSource.h"
#include "engine/inputs/TopClasses.h"
#include "engine/session/RunOptions.h"
#include "engine/session/RunResult.h"
#include "engine/target/Target.h"

namespace passlens::engine {

struct FinishedRun {
  std::string title;  ///< Printable.
  Model stage;
  RunOptions options;
  std::vector<InputSource> sources;
  std::vector<Tensor> inputs;
  OutputValues outputs;
  LabelChoice labels;
};

/// How another run differs from a finished one. What is not set here is the same.
struct Neighbour {
  std::string title;
  std::optional<Model> stage;  ///< Of the same model.
  std::filesystem::path file;  ///< Another model, which gets the sources at its own size and in its own range.
  std::optional<BackendId> backend;
  std::optional<Target> target;
};

/// Throws as loadModel(), runStage() and askRunner() do, with the neighbour's title in front. Throws Unsupported if a
/// target does not run the model.
FinishedRun runBeside(const FinishedRun& own, const Neighbour& neighbour, const std::stop_token& stop = {});

}  // namespace passlens::engine
