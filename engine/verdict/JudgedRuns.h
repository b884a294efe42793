// Makes the calls that were planned for one model on another version of it, and judges the two.
#pragma once

#include "engine/verdict/OutputJudge.h"
#include "engine/verdict/Sides.h"

namespace passlens::engine {

/// Runs a side exactly as `run` would, with nothing watched, and as far as its operators are supported.
class MatchedRunner {
public:
  /// The calls, their inputs and the order of the outputs are those of `planned`. Throws InvalidInput for a model
  /// with errors.
  MatchedRunner(compare::Side planned, compare::Side side, std::size_t callCount);

  /// Throws as runStage() does.
  CallResult run(const Call& call, std::span<const Tensor> inputs, const std::stop_token& stop);
  /// Gives an error as a failed call. Throws only Cancelled.
  CallResult attempt(const Call& call, std::span<const Tensor> inputs, const std::stop_token& stop);

private:
  compare::Side planned_;
  compare::Side side_;
  Session session_;
};

/// Tells the judge if a signature or an output that the plan takes in is on only one side. `names` are the sides'.
void noteUnmatched(const compare::Side& planned, const compare::Side& other, const CallPlan& plan,
                   const std::array<std::string_view, 2>& names, OutputJudge& judge);

/// Makes all calls on both sides. The plan is for the first; `reference` says which gives the expected values. The
/// first call throws as runStage() does; a later one that fails goes into the verdict.
void judgeRuns(const std::array<compare::Side, 2>& sides, std::size_t reference, const CallPlan& plan,
               OutputJudge& judge, const std::stop_token& stop = {});

}  // namespace passlens::engine
