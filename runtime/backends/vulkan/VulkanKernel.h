#pragma once

#include "runtime/Backend.h"
#include "runtime/backends/vulkan/Plan.h"
#include "runtime/backends/vulkan/device/Adapters.h"

namespace passlens::runtime::vulkan {

/// The kernel compiles its shaders on its first run. Within a module it only describes an instruction and is never run,
/// since the phase's command buffers do the work.
std::unique_ptr<Kernel> makeKernel(const Adapter& adapter, Plan plan);

/// The text of the plan's last shader, after a list of its constants.
std::string shaderSourceOf(const Plan& plan);

}  // namespace passlens::runtime::vulkan
