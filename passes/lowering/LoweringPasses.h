// The passes of this folder. Each file defines its own function.
#pragma once

#include <array>

#include "passes/Pass.h"

namespace passlens::passes {

const Pass& shapeSpecialisation();
const Pass& flexLowering();
const Pass& inlineComposites();
const Pass& treeBuilding();
const Pass& treeSplitting();
const Pass& densifyWeights();
const Pass& dequantizeWeights();
const Pass& fuseExplicitPadding();
const Pass& viewMaterialisation();
const Pass& fuseResidualAdd();
const Pass& fuseAttention();
const Pass& fuseConvolutionBlocks();
const Pass& fuseElementwise();
const Pass& constantOutput();
const Pass& oddOutput();
const Pass& unusedOperandElimination();
const Pass& scheduling();
const Pass& kernelSelection();
const Pass& constantInsertion();
const Pass& trainableConstantInsertion();
const Pass& constantLowering();
const Pass& permutationInsertion();
const Pass& permutationElimination();
const Pass& phaseConstruction();
const Pass& memoryPlanning();
const Pass& globalDataGeneration();

inline constexpr std::array kLoweringPasses{
    shapeSpecialisation,
    flexLowering,
    inlineComposites,
    treeBuilding,
    treeSplitting,
    densifyWeights,
    dequantizeWeights,
    fuseExplicitPadding,
    viewMaterialisation,
    fuseResidualAdd,
    fuseAttention,
    fuseConvolutionBlocks,
    fuseElementwise,
    constantOutput,
    oddOutput,
    unusedOperandElimination,
    scheduling,
    kernelSelection,
    constantInsertion,
    trainableConstantInsertion,
    constantLowering,
    permutationInsertion,
    permutationElimination,
    phaseConstruction,
    memoryPlanning,
    globalDataGeneration,
};

/// Static shapes and expanded weights give folding and fusion more to do.
constexpr std::string_view kLowerSteps =
    "flex-lowering,shape-specialisation,tree-splitting,inline-composites,densify-weights,dequantize-weights,"
    "fold-constants,fuse-scale-and-shift,fuse-activation,fuse-explicit-padding,storage,fusion,plan";

/// The narrow patterns come first, and the chains take in what they made.
constexpr std::string_view kFusionSteps = "fuse-residual-add,fuse-attention,fuse-convolution-blocks,fuse-elementwise";

/// What any stage needs before onert's passes can take it, and then those.
constexpr std::string_view kOnertSteps =
    "flex-lowering,shape-specialisation,tree-splitting,densify-weights,dequantize-weights,view-materialisation,plan";

constexpr std::string_view kPlanSteps =
    "constant-output,odd-output,unused-operand-elimination,scheduling,kernel-selection,constant-insertion,"
    "constant-lowering,permutation-insertion,permutation-elimination,phase-construction,memory-planning,global-data-"
    "generation";

}  // namespace passlens::passes
