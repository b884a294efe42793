// The one instance of each pass. Registry.cpp lists them.
#pragma once

#include "passes/Pass.h"

namespace passlens::passes {

// graph/
const Pass& sortOperators();
const Pass& shapeInference();
const Pass& foldConstants();
const Pass& cancelTransposes();
const Pass& cancelReshapes();
const Pass& fusePadding();
const Pass& fuseScaleAndShift();
const Pass& fuseActivation();
const Pass& removeDead();

// lowering/
const Pass& shapeSpecialisation();
const Pass& treeSplitting();
const Pass& densifyWeights();
const Pass& dequantizeWeights();
const Pass& fuseExplicitPadding();
const Pass& viewMaterialisation();
const Pass& scheduling();
const Pass& phaseConstruction();
const Pass& memoryPlanning();

template <class Concrete>
const Pass& instanceOf() {
  static const Concrete kPass;
  return kPass;
}

}  // namespace passlens::passes
