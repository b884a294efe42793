#pragma once

#include "engine/target/Runner.h"
#include "engine/target/TargetReport.h"

namespace passlens::engine {

/// Where each operator runs. If the reply does not list partitions, they follow from the rejected operators, in the way
/// that LiteRT forms them for any delegate. A runtime that has only one place is called `ownName`.
std::vector<Partition> partitionsOf(const Model& shipped, const RunnerReply& reply, std::span<const Rejection> rejected,
                                    std::string_view ownName);

/// One for each tensor and each other place that reads it. The model's own inputs and outputs are left out.
std::vector<Transfer> transfersBetween(const Model& shipped, std::span<const Partition> partitions);

}  // namespace passlens::engine
