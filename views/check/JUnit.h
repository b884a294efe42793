#pragma once

#include "engine/check/Gate.h"

namespace passlens::views {

/// One test suite for each model, with one test case for each check.
std::string junitXml(const engine::check::GateResult& result);

}  // namespace passlens::views
