#pragma once

#include "views/graph/SceneQueries.h"
#include "views/text/CompareReport.h"

namespace passlens::views {

enum class ErrorShare { Own, Total };
OutsideColours errorColours(const compare::CompareReport& report, ErrorShare share);

}  // namespace passlens::views
