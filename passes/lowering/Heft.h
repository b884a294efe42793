// List scheduling by earliest finish time, for an executor that runs one instruction at a time.
#pragma once

#include <map>
#include <span>
#include <vector>

#include "core/ir/Lowering.h"

namespace passlens::passes {

struct HeftTask {
  struct Need {
    static constexpr std::size_t kCaller = SIZE_MAX;
    std::size_t producer = kCaller;  ///< An earlier task.
    double transferSeconds = 0;      ///< If one of the two is on the host and the other is not.
  };

  std::map<BackendId, double> seconds;  ///< On each back end that can run it; at least one.
  std::vector<Need> needs;
  double outputTransferSeconds = 0;  ///< For what it hands to the caller, if it runs on a device.
};

/// Each task's upward rank is worked out per back end: the least time from there to the end. A task then goes where its
/// transfers plus that rank are least, so a chain moves to a device when the whole chain gains.
std::vector<BackendId> scheduleByHeft(std::span<const HeftTask> tasks);

}  // namespace passlens::passes
