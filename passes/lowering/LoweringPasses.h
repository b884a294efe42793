// The passes of this folder. Each file defines its own function.
#pragma once

#include <array>

#include "passes/Pass.h"

namespace passlens::passes {

const Pass& shapeSpecialisation();
const Pass& treeSplitting();
const Pass& densifyWeights();
const Pass& dequantizeWeights();
const Pass& fuseExplicitPadding();
const Pass& viewMaterialisation();
const Pass& scheduling();
const Pass& phaseConstruction();
const Pass& memoryPlanning();

inline constexpr std::array kLoweringPasses{
    shapeSpecialisation, treeSplitting, densifyWeights,    dequantizeWeights, fuseExplicitPadding,
    viewMaterialisation, scheduling,    phaseConstruction, memoryPlanning,
};

/// Static shapes and expanded weights give folding and fusion more to do.
constexpr std::string_view kLowerSteps =
    "shape-specialisation,tree-splitting,densify-weights,dequantize-weights,fold-constants,fuse-scale-and-shift,"
    "fuse-activation,fuse-explicit-padding,storage,scheduling,phase-construction,memory-planning";

}  // namespace passlens::passes
