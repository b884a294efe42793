#pragma once

#include "app/commands/Results.h"
#include "views/text/CompareReport.h"

namespace passlens::app {

namespace compare = engine::compare;

void writeComparisonJson(const compare::CompareReport& report, Json& json);

/// With the `top` operators of the ranking. If the sides agree, it is left out unless `top` is SIZE_MAX.
std::string comparisonText(const compare::CompareReport& report, std::size_t top);

}  // namespace passlens::app
