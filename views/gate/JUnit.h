#pragma once

#include "passes/gate/Gate.h"

namespace passlens::views {

/// One test suite for each model, with one test case for each check.
std::string junitXml(const passes::gate::GateResult& result);

}  // namespace passlens::views
