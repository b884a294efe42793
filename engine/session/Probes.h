#pragma once

#include <map>

#include "core/ir/Model.h"

namespace passlens::engine {

/// What it takes to see some tensors of a plan. An executor shows only the results of instructions, and not those that
/// stay inside a fused group. So a tensor that is written in another way gets a Permute into memory of its own, and a
/// group with a watched tensor inside is taken apart.
struct Probes {
  Model plan;  ///< With those changes.
  std::multimap<Location, Location>
      watchedBy;                         ///< From each object to show, to the watched tensors that it stands for.
  std::map<Location, Tensor> constants;  ///< The watched tensors that need no run.
  std::vector<Diagnostic> departures;    ///< One for each group that was taken apart.

  /// For Executor::watch().
  std::vector<Location> shownObjects() const;
};

/// `watch` has objects and bags of the stage. With `keepsFusedGroups`, those inside a group are left out.
Probes addProbes(const Model& stage, const Model& plan, std::span<const Location> watch, bool keepsFusedGroups);

}  // namespace passlens::engine
