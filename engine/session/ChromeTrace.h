#pragma once

#include "engine/session/Session.h"

namespace passlens::engine {

/// A profiled run in the JSON format that chrome://tracing and Perfetto open, with one track per back end.
std::string chromeTrace(const RunResult& result);

}  // namespace passlens::engine
