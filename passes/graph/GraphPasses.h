// The passes of this folder. Each file defines its own function.
#pragma once

#include <array>

#include "passes/Pass.h"

namespace passlens::passes {

const Pass& sortOperators();
const Pass& shapeInference();
const Pass& foldConstants();
const Pass& cancelTransposes();
const Pass& cancelReshapes();
const Pass& fusePadding();
const Pass& fuseScaleAndShift();
const Pass& fuseActivation();
const Pass& removeDead();

inline constexpr std::array kGraphPasses{
    sortOperators, shapeInference,    foldConstants,  cancelTransposes, cancelReshapes,
    fusePadding,   fuseScaleAndShift, fuseActivation, removeDead,
};

/// Dead readers go first, because they would keep the fusions from firing.
constexpr std::string_view kOptimizeSteps =
    "remove-dead,shape-inference,fold-constants,cancel-transposes,cancel-reshapes,fuse-padding,fuse-scale-and-shift,"
    "fuse-activation";

}  // namespace passlens::passes
