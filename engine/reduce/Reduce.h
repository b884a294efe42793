// Shrinks a model while it fails in the same way. What is cut away is replaced by the values that it gave.
#pragma once

#include "engine/extract/Destination.h"
#include "engine/reduce/FailureTest.h"

namespace passlens::engine {

struct ReduceOptions {
  int mostTrials = 1000;
  /// Called after each trial with their number, and with the operators of the smallest model that has failed.
  std::function<void(int trials, std::size_t operators)> onTrial;
  /// Where to look for a failure of a pass or a back end: the first signature and random input that has one is reduced.
  Scope scope;
};

struct Reduction {
  Excerpt excerpt;
  std::vector<std::string> operators;  ///< Those of the source that its first module has, as describe() gives them.
  std::size_t operatorsBefore = 0;     ///< These two count all modules.
  std::size_t operatorsAfter = 0;
  std::string failure;               ///< As the saved model shows it.
  std::vector<std::string> command;  ///< Shows it.
  int trials = 0;
  bool isMinimal = true;    ///< False if the trials ran out.
  bool reproduces = false;  ///< Whether the command, run on the saved files, failed as the source does.
  std::vector<std::string> notices;
};

/// Reduces the model and saves the result, with its values and a script of the command.
/// Throws InvalidInput if the model has errors or does not fail, or if the test cannot start; Unsupported; Cancelled.
Reduction reduce(const Model& model, std::span<const Tensor> inputs, const FailureTest& test,
                 const Destination& destination, const ReduceOptions& options = {}, const std::stop_token& stop = {});

}  // namespace passlens::engine
