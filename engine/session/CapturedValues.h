#pragma once

#include "engine/session/Session.h"

namespace passlens::engine {

/// The values that bags took in one run. In a module that ran several times, they are those of its last call.
struct CapturedValues {
  std::map<Location, Tensor> ofBags;
  std::string obstacle;  ///< Why the run did not get everywhere, if it did not.

  /// Null if the run did not get there.
  const Tensor* find(ModuleId module, BagId bag) const;
};

/// Runs a sound stage as far as it can be run: an operator that fails is an obstacle, not an error.
CapturedValues captureValues(const Model& stage, std::span<const Location> bags, std::span<const Tensor> inputs,
                             RunOptions options, const std::stop_token& stop = {});

}  // namespace passlens::engine
