// The edits that a user makes to a model. Each file defines its own functions.
#pragma once

#include <array>

#include "passes/Pass.h"

namespace passlens::passes {

const Pass& renameTensor();
const Pass& orderInputs();
const Pass& orderOutputs();
const Pass& addOutput();
const Pass& cutModel();
const Pass& setShapes();
const Pass& setInputType();
const Pass& setOutputType();
const Pass& nhwcInput();
const Pass& bypassOperator();
const Pass& setAttribute();
const Pass& setConstant();
const Pass& keepSignature();

// clang-format off
inline constexpr std::array kEditPasses{
    renameTensor, orderInputs, orderOutputs, addOutput, cutModel, setShapes, setInputType, setOutputType, nhwcInput,
    bypassOperator, setAttribute, setConstant, keepSignature,
};
// clang-format on

}  // namespace passlens::passes
