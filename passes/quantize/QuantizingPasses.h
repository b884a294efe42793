// The passes that quantise a float model, in the order in which they run. Each file defines its own function.
#pragma once

#include <array>

#include "passes/Pass.h"

namespace passlens::passes {

// These keep the model's results.
const Pass& gathersToLookups();
const Pass& shrinkMasks();
const Pass& splitConcatenations();
const Pass& equalizeChannels();

const Pass& calibrate();
const Pass& assignPrecision();

// These follow the assigned precisions.
const Pass& smoothOutliers();
const Pass& chooseRanges();
const Pass& quantizeTables();
const Pass& compensateRounding();
const Pass& roundWeights();
const Pass& correctBiases();
const Pass& fitScalesToBiases();
const Pass& spellOutForIntegers();
const Pass& quantizeOperators();
const Pass& quantizeInterface();

/// `equalize-channels` adds this to the name of each tensor whose values it changes, so that no comparison takes that
/// for an error.
inline constexpr std::string_view kEqualizedSuffix = "/equalized";

// clang-format off
inline constexpr std::array kQuantizingPasses{
    gathersToLookups, shrinkMasks, splitConcatenations, equalizeChannels,
    calibrate, assignPrecision,
    smoothOutliers, chooseRanges, quantizeTables, compensateRounding, roundWeights, correctBiases, fitScalesToBiases,
    spellOutForIntegers, quantizeOperators, quantizeInterface,
};
// clang-format on

}  // namespace passlens::passes
