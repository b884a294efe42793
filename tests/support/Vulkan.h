#pragma once

#include <optional>
#include <string>

namespace passlens::test {

/// Starts Vulkan under the validation layer, and gives the reason if it cannot be had.
std::optional<std::string> startValidatedVulkan();

/// What the layer has said since the last call, on one line for each message.
std::string validationText();

}  // namespace passlens::test
