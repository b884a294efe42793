#pragma once

#include "core/ir/Diagnostic.h"

namespace passlens {

/// Whether verify() has found a result that is stored with another shape than its operands give it.
bool hasStaleShapes(std::span<const Diagnostic> diagnostics);

}  // namespace passlens
