#pragma once

#include "passes/debugger/StageRun.h"

namespace passlens::passes {

/// A profiled run in the JSON format that chrome://tracing and Perfetto open, with one track per back end.
std::string chromeTrace(const RunResult& result);

}  // namespace passlens::passes
