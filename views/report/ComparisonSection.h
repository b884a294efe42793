#pragma once

#include "views/graph/SceneQueries.h"
#include "views/report/Html.h"
#include "views/text/CompareReport.h"

namespace passlens::views::html {

/// One sentence for the top of the report.
std::string verdictOf(const compare::CompareReport& report);

/// `graph` is the scene that the report shows of the compared subgraph, to link to. It may be null.
void writeComparison(Writer& out, const compare::CompareReport& report, const Scene* graph);

}  // namespace passlens::views::html
