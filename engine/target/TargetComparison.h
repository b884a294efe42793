#pragma once

#include "engine/compare/CompareRequest.h"
#include "engine/target/Target.h"

namespace passlens::engine {

/// How the reason of a verdict begins if the target does not run the model at all.
inline constexpr std::string_view kTargetFails = "the target does not run the model: ";

/// B is the same stage on a target. The verdict comes from the model as it is. The ranking comes from a run in which
/// every tensor is an output, which keeps a delegate from fusing operators, so the worst are then tried again in cut
/// models. If that refutes one, the ranking is made anew from models whose operators do not feed each other. Throws as
/// askTarget() and compareSides() do.
compare::Comparison compareWithTarget(const compare::Side& a, const Target& target, const CallPlan& plan,
                                      const compare::Criterion& criterion = {}, const std::stop_token& stop = {});

/// Makes the target the side B of a request.
void holdAgainst(const Target& target, compare::CompareRequest& request);

}  // namespace passlens::engine
