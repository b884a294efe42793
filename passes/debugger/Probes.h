#pragma once

#include <map>

#include "core/ir/Model.h"

namespace passlens::passes {

/// An executor shows only the objects that instructions define. A view of a bag that is written in some other way is
/// watched through a Permute into memory of its own, which leaves the plan as it is.
struct Probes {
  Model model;                             ///< The lowered stage with those Permutes.
  std::map<Location, Location> watchedBy;  ///< From each object to show, to the watched one that it stands for.
  std::map<Location, Tensor> constants;    ///< The watched objects that need no run.
};

Probes addProbes(const Model& stage, const Model& lowered, std::span<const Location> watch);

}  // namespace passlens::passes
