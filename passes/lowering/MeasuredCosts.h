#pragma once

#include "passes/Pass.h"

namespace passlens::passes {

/// Times on this machine, from running the model on each back end with a sample input.
class MeasuredCosts {
public:
  MeasuredCosts(const PassContext& context, std::span<const BackendId> backends);

  /// Nothing if the instruction did not run there.
  std::optional<double> secondsOf(const Location& instr, BackendId backend) const;
  double transferSeconds(std::uint64_t bytes) const { return latency_ + secondsPerByte_ * static_cast<double>(bytes); }

private:
  std::map<std::pair<Location, BackendId>, double> seconds_;
  double latency_ = 0;
  double secondsPerByte_ = 0;
};

}  // namespace passlens::passes
