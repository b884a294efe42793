#pragma once

#include "core/ir/Model.h"

namespace passlens {

/// Every fault of the model, in a fixed order: those found while reading its file, then for each module its edges,
/// storage, quantisation, operands, output shapes, write order and lowering facts, then the calls between modules.
std::vector<Diagnostic> verify(const Model& model);

}  // namespace passlens
