#include "tests/support/Vulkan.h"

#include <cstdlib>

#include "core/support/Error.h"
#include "core/support/Text.h"
#include "runtime/backends/vulkan/Devices.h"

namespace passlens::test {

std::optional<std::string> startValidatedVulkan() try {
  setenv("PASSLENS_VULKAN_VALIDATE", "quiet", 1);
  runtime::vulkan::listDevices();
  return std::nullopt;
} catch (const Unsupported& error) {
  return error.what();
}

std::string validationText() { return join(runtime::vulkan::takeValidationMessages(), "\n"); }

}  // namespace passlens::test
