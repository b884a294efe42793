// The passes of this folder. Each file defines its own function.
#pragma once

#include <array>

#include "passes/Pass.h"

namespace passlens::passes {

const Pass& decomposeCircleOperators();
const Pass& addMissingBiases();

inline constexpr std::array kSavingPasses{decomposeCircleOperators, addMissingBiases};

}  // namespace passlens::passes
