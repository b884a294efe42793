// The passes that rewrite what a real runtime refuses or gets wrong. Each file defines its own function.
#pragma once

#include <array>

#include "passes/Pass.h"

namespace passlens::passes {

const Pass& replaceGatherNd();
const Pass& flattenGatherIndices();
const Pass& dropBroadcasts();
const Pass& replaceBroadcasts();
const Pass& reduceRank();
const Pass& matchMatMulBatches();
const Pass& splitLargeWeights();
const Pass& decomposeL2Normalization();
const Pass& int64ToInt32();
const Pass& cumsumInFloat();
const Pass& clampMasks();
const Pass& rescaleNorms();
const Pass& uint8ToInt8();
const Pass& requantizeToInt8();
const Pass& orderForMemory();
const Pass& offlineMemoryPlan();

// clang-format off
inline constexpr std::array kFittingPasses{
    replaceGatherNd, flattenGatherIndices, dropBroadcasts, replaceBroadcasts, reduceRank, matchMatMulBatches,
    splitLargeWeights, decomposeL2Normalization,
    int64ToInt32, cumsumInFloat, clampMasks, rescaleNorms, uint8ToInt8, requantizeToInt8,
    orderForMemory, offlineMemoryPlan,
};
// clang-format on

constexpr std::string_view kFitCommonSteps = "replace-gather-nd(only_runs=true),drop-broadcasts,cancel-reshapes";

/// Broadcasts are dropped before folding, which would store them at full size. They are replaced last, because
/// reduce-rank makes more of them.
constexpr std::string_view kFitGpuSteps =
    "drop-broadcasts,fold-constants(may_grow=true),int64-to-int32,cumsum-in-float,clamp-masks(float32=true),"
    "decompose-l2-normalization,replace-gather-nd,flatten-gather-indices,split-large-weights,"
    "reduce-rank,match-matmul-batches,cancel-reshapes,drop-broadcasts,replace-broadcasts,"
    "cancel-reshapes,merge-constants,common-subexpressions,remove-dead";

constexpr std::string_view kFitGpuFloat16Steps =
    "fit-gpu,clamp-masks,rescale-norms,cancel-reshapes,merge-constants,common-subexpressions";

/// The plan comes last, after the biases that saving would add, because it lists every tensor.
constexpr std::string_view kFitMicroSteps =
    "fuse-dilation,uint8-to-int8,int64-to-int32,replace-gather-nd,drop-broadcasts,reduce-rank,"
    "cancel-reshapes,add-missing-biases,merge-constants,common-subexpressions,remove-dead,"
    "order-for-memory,offline-memory-plan";

/// Vela takes uint8 as it is, and makes its own memory plan.
constexpr std::string_view kFitEthosUSteps =
    "fuse-dilation,int64-to-int32,replace-gather-nd(only_runs=true),drop-broadcasts,reduce-rank,cancel-reshapes,"
    "drop-broadcasts,replace-broadcasts(concatenate=true),"
    "cancel-reshapes,merge-constants,common-subexpressions,remove-dead";

}  // namespace passlens::passes
