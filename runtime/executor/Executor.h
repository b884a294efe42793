#pragma once

#include "core/support/MemoryTally.h"
#include "runtime/executor/CarriedState.h"
#include "runtime/phases/Phase.h"

namespace passlens::runtime {

struct ExecutorOptions {
  BackendOptions backend;
  /// Skip the instructions that no back end took, and all that depend on them, where otherwise the run would fail.
  bool skipUnsupported = false;
  /// For a single run: prepare each kernel of the entry module only when its turn comes, and drop it afterwards, so
  /// that packed weights never pile up. The results are the same. Huge weights are even packed part by part while
  /// their operator runs, which counts towards its time.
  bool runsOnce = false;
  /// Feed each output into the inputs of the same name, in all later runs of any entry.
  bool carries = false;
};

/// Runs a plan exactly as it stands. It hands each phase to that phase's back end, with temporaries at their arena
/// offsets and constants at their GlobalData offsets. It makes no choices of its own.
class Executor {
public:
  Executor(Model plan, ModuleId entry, const ExecutorOptions& options = {});
  ~Executor();

  /// Makes another module the entry. It shares the variables and tables, as the signatures of one model do.
  void enter(ModuleId entry);

  /// In the order of the entry module's list. They stay set for every later run. A carried input takes its value only
  /// if it has none since the last reset.
  void setInputs(std::span<const Tensor> inputs);

  /// The objects that an observer is shown from now on, in ascending order. Each must be the result of an instruction,
  /// and not one that stays inside a fused group.
  void watch(std::vector<Location> objects);

  /// Returns the seconds that it took, less any that `runsOnce` spent on preparing. Throws Cancelled, or an Error that
  /// names the operator.
  double run(const std::stop_token& stop = {}, const StepObserver& observer = {});

  /// Copies of the last run's outputs. Nothing for one that was skipped.
  std::vector<std::optional<Tensor>> outputs(bool givesCarried = true) const;
  /// The same from an executor that will not run again, which need not copy a large output.
  std::vector<std::optional<Tensor>> takeOutputs() &&;

  const CarriedState& carried() const;

  /// Carried tensors, variables, resources, tables and random generators go back to how they were before the first run.
  void resetState();

  /// Where a back end could not do as the plan says, so far.
  std::vector<Diagnostic> departures() const;
  /// The most that it has held at once, apart from the model's constants.
  MemoryUse memory() const;

private:
  class Host;
  MemoryTally tally_;
  std::unique_ptr<Host> host_;
};

}  // namespace passlens::runtime
