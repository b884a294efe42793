// Running any stage, for the window and for batch mode alike.
#pragma once

#include <map>
#include <stop_token>

#include "core/ir/Model.h"
#include "passes/PipelineOptions.h"

namespace passlens::passes {

struct RunOptions {
  BackendKind backend = BackendKind::Cpu;
  ModuleId entry{0};
  int threads = 1;
  int repeat = 1;
  bool keepState = false;        ///< Carry variables from one repeat to the next.
  bool skipUnsupported = false;  ///< Run all that does not depend on an unsupported operator.
  bool profile = false;          ///< Time each instruction of the last repeat.
  std::vector<Location> watch;   ///< Objects whose values to keep.
  LoweringOptions lowering;      ///< For a stage that is not lowered yet. `threads` overrides its device's.
};

struct InstrProfile {
  Location instr;  ///< In RunResult::lowered.
  double milliseconds = 0;
  std::string kernel;
  double startMilliseconds = 0;  ///< From the start of the run; of the first time, in a loop.
};

struct RunResult {
  Model lowered;                               ///< What was executed.
  std::vector<std::optional<Tensor>> outputs;  ///< In the entry module's order. Nothing for one that was skipped.
  std::map<Location, Tensor> watched;
  std::vector<Diagnostic> unsupported;
  std::map<BackendKind, std::size_t> placement;  ///< Evals per back end.
  std::uint64_t arenaBytes = 0;
  double medianMilliseconds = 0;
  std::vector<InstrProfile> profile;
};

/// The options under which a pipeline prepares a model for these inputs.
PipelineOptions pipelineOptionsFor(const RunOptions& options, std::span<const Tensor> inputs);

/// Gives the stage the least lowering that lets it run, and runs it. Passes rely on static extents, so the inputs must
/// agree with the stage's; for other sizes, compute the stage anew under pipelineOptionsFor().
/// Throws InvalidInput for a model with errors or inputs that do not fit, Unsupported with a list of all operators that
/// cannot run, and Cancelled.
RunResult runStage(const Model& stage, std::span<const Tensor> inputs, const RunOptions& options = {},
                   const std::stop_token& stop = {});

/// Seeded random values for all inputs of a module, at their nominal shapes.
std::vector<Tensor> randomInputs(const Module& module, std::uint64_t seed = 0);
/// For the entry module, at the shapes that the options give.
std::vector<Tensor> randomInputsFor(const Model& model, const PipelineOptions& options, std::uint64_t seed = 0);
Tensor randomInput(const Module& module, InputId input, const Shape& shape, std::uint64_t seed = 0);

}  // namespace passlens::passes
