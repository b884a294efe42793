#pragma once

#include <map>

#include "passes/debugger/StageRun.h"
#include "runtime/Executor.h"

namespace passlens::passes {

/// An executor shows only the objects that instructions define. A view of a bag that is written in some other way is
/// watched through a Permute into memory of its own, which leaves the plan as it is.
struct Probes {
  Model model;                             ///< The lowered stage with those Permutes.
  std::map<Location, Location> watchedBy;  ///< From each object to show, to the watched one that it stands for.
  std::map<Location, Tensor> constants;    ///< The watched objects that need no run.

  /// Those under which an executor of `model` shows the watched objects.
  runtime::ExecutorOptions executorOptions(const RunOptions& run, bool runsOnce) const;
  /// The watched object that one of a step's results stands for.
  const Location& watchedAs(const runtime::StepEvent& event, std::size_t result) const {
    return watchedBy.at({event.instr.module, event.objects[result]});
  }
};

Probes addProbes(const Model& stage, const Model& lowered, std::span<const Location> watch);

}  // namespace passlens::passes
