#pragma once

#include <span>

#include "runtime/backends/cpu/simd/Microkernels.h"

namespace passlens::runtime::cpu {

/// The builds of the microkernels that this processor can run, narrowest first.
std::span<const Microkernels> instructionSets();

/// The widest, or the one that the environment variable PASSLENS_CPU names. Throws Unsupported if it names none.
const Microkernels& defaultInstructionSet();

}  // namespace passlens::runtime::cpu
