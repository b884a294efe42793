// Holds what a target reports to a rule.
#pragma once

#include "engine/check/ModelCheck.h"
#include "engine/target/TargetReport.h"

namespace passlens::engine::check {

/// Whether the target runs the model, and rejects no more operators than the rule allows.
Finding findingOn(const TargetReport& report, const TargetRule& rule);

/// Not judged if the target reports no such figure.
Finding findingOnFigure(const TargetReport& report, const std::string& figure, double budget);

}  // namespace passlens::engine::check
