// The passes of this folder. Each file defines its own function.
#pragma once

#include <array>

#include "passes/Pass.h"

namespace passlens::passes {

const Pass& viewLowering();
const Pass& encoFrontend();
const Pass& bagDuplication();
const Pass& featureUnification();
const Pass& avgPoolLowering();
const Pass& intrinsicSelection();
const Pass& dataLayoutConversion();
const Pass& indirectCopyElimination();
const Pass& identicalObjectReduction();
const Pass& duplicatedObjectReduction();
const Pass& constantFolding();
const Pass& deadObjectElimination();
const Pass& copyLowering();
const Pass& concatLowering();
const Pass& bypassGeneration();
const Pass& objectHoisting();
const Pass& freeInstrElimination();
const Pass& freeOpElimination();
const Pass& deadBagElimination();

inline constexpr std::array kStoragePasses{
    viewLowering,
    encoFrontend,
    bagDuplication,
    featureUnification,
    avgPoolLowering,
    intrinsicSelection,
    dataLayoutConversion,
    indirectCopyElimination,
    identicalObjectReduction,
    duplicatedObjectReduction,
    constantFolding,
    deadObjectElimination,
    copyLowering,
    concatLowering,
    bypassGeneration,
    objectHoisting,
    freeInstrElimination,
    freeOpElimination,
    deadBagElimination,
};

/// Hoisting comes first so that no reshape stands between two moves, and again for the moves that undo each other.
constexpr std::string_view kStorageSteps =
    "view-lowering,indirect-copy-elimination,dead-object-elimination,copy-lowering,concat-lowering,object-hoisting,"
    "bypass-generation,dead-bag-elimination,object-hoisting,view-materialisation";

constexpr std::string_view kEncoSteps =
    "shape-specialisation,tree-splitting,densify-weights,dequantize-weights,enco-frontend,bag-duplication,"
    "feature-unification,avg-pool-lowering,intrinsic-selection,data-layout-conversion,indirect-copy-elimination,"
    "identical-object-reduction,duplicated-object-reduction,constant-folding,dead-object-elimination,copy-lowering,"
    "concat-lowering,bypass-generation,free-instr-elimination,free-op-elimination,dead-bag-elimination,scheduling,"
    "phase-construction";

}  // namespace passlens::passes
