// The passes of this folder. Each file defines its own function.
#pragma once

#include <array>

#include "passes/Pass.h"

namespace passlens::passes {

const Pass& sortOperators();
const Pass& removeDead();
const Pass& shapeInference();
const Pass& foldConstants();
const Pass& foldConstantSubgraphs();
const Pass& mergeConstants();
const Pass& commonSubexpressions();
const Pass& removeNeedlessMoves();
const Pass& removeNeedlessArithmetic();
const Pass& removeRedundantQuantize();
const Pass& bypassConcatenation();
const Pass& cancelTransposes();
const Pass& nchwToNhwc();
const Pass& mergeMeans();
const Pass& fuseTransposeIntoMean();
const Pass& movesToReshapes();
const Pass& cancelReshapes();
const Pass& fuseDilation();
const Pass& fusePadding();
const Pass& fuseGelu();
const Pass& fusePrelu();
const Pass& fuseMinMax();
const Pass& fuseHardSwish();
const Pass& fuseInstanceNorm();
const Pass& fuseRmsNorm();
const Pass& fuseRope();
const Pass& fuseCircleOperators();
const Pass& fuseScaleAndShift();
const Pass& fuseInputScaleAndShift();
const Pass& replaceSubAndDiv();
const Pass& fuseActivation();
const Pass& decomposeHardSwish();
const Pass& decomposeSoftmax();
const Pass& weightsToF16();
const Pass& quantizeWeights();

// clang-format off
inline constexpr std::array kGraphPasses{
    sortOperators, removeDead, shapeInference, foldConstants, foldConstantSubgraphs, mergeConstants,
    commonSubexpressions,
    removeNeedlessMoves, removeNeedlessArithmetic, removeRedundantQuantize, bypassConcatenation,
    cancelTransposes, nchwToNhwc, mergeMeans, fuseTransposeIntoMean, movesToReshapes, cancelReshapes,
    fuseDilation, fusePadding, fuseGelu, fusePrelu, fuseMinMax, fuseHardSwish,
    fuseInstanceNorm, fuseRmsNorm, fuseRope, fuseCircleOperators,
    fuseScaleAndShift, fuseInputScaleAndShift, replaceSubAndDiv, fuseActivation,
    decomposeHardSwish, decomposeSoftmax, weightsToF16, quantizeWeights,
};
// clang-format on

/// Dead and repeated readers go first, because they would keep fusions from firing, and so do the moves between
/// operators. Longer patterns come before the fusions that would take their last Mul or Add.
constexpr std::string_view kOptimizeSteps =
    "remove-dead,shape-inference,fold-constants,fold-constant-subgraphs,merge-constants,common-subexpressions,"
    "remove-needless-moves,remove-needless-arithmetic,remove-redundant-quantize,bypass-concatenation,"
    "cancel-transposes,nchw-to-nhwc,cancel-transposes,merge-means,fuse-transpose-into-mean,moves-to-reshapes,"
    "cancel-reshapes,fuse-dilation,fuse-padding,"
    "fuse-gelu,fuse-prelu,fuse-min-max,fuse-hard-swish,fuse-instance-norm,fuse-rms-norm,fuse-rope,"
    "fuse-scale-and-shift,fuse-input-scale-and-shift,replace-sub-and-div,fuse-activation,"
    "merge-constants,common-subexpressions";

}  // namespace passlens::passes
