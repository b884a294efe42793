// How the window and batch mode put what a target said.
#pragma once

#include "engine/target/TargetReport.h"

namespace passlens::engine {

/// The runtime with its version, and the device if there is one.
std::string runtimeText(const TargetReport& report);
/// "least arena" and "103696 bytes". A figure that PassLens does not know goes by its name.
std::pair<std::string, std::string> figureText(const std::string& name, double value);
/// "27 on XNNPACK, 1 on CPU". Empty if the target has only one place to run operators.
std::string partitionsText(const TargetReport& report);
/// "3 tensors, 2.6 kB in all". Empty if there is none.
std::string transfersText(const TargetReport& report);
/// Those with the same operator, reason and cure together.
std::vector<std::vector<Rejection>> groupedRejections(const TargetReport& report);

}  // namespace passlens::engine
