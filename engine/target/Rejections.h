#pragma once

#include "engine/target/Cuts.h"
#include "engine/target/TargetReport.h"

namespace passlens::engine {

/// The operators behind a reply about the whole model, in program order. Where the reply does not name them, the target
/// is asked about one of each likeness by itself. What cannot be pinned on an operator goes into `notes`.
std::vector<Rejection> findRejections(const Model& shipped, const Target& target, const RunnerReply& reply,
                                      const Cutter& cutter, std::vector<std::string>& notes);

}  // namespace passlens::engine
