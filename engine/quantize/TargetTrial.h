// A candidate on the runtime that it is meant for.
#pragma once

#include "engine/quantize/Workshop.h"
#include "engine/target/TargetReport.h"

namespace passlens::engine::quantize {

KernelSet kernelSetOf(const Target& target);

struct TargetTrial {
  TargetReport report;
  std::vector<OutputError> outputs;  ///< On the held-back inputs. Empty if the target gives no values.
};

/// Throws as askTarget() does.
TargetTrial tryOnTarget(const Workshop& workshop, const Candidate& candidate, const Target& target,
                        const std::stop_token& stop);

}  // namespace passlens::engine::quantize
