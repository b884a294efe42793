#pragma once

#include "core/ops/Window.h"
#include "passes/graph/Dataflow.h"

namespace passlens::passes {

/// An operator that adds zeros around the height and width of a feature.
struct ZeroPadding {
  InstrId instr;
  ObjectId source;
  Padding2D amounts;
};

/// The padding operator that feeds a convolution or pool, if it is one that the window could do itself.
/// Declines the site if there is a padding operator, but of another sort.
std::optional<ZeroPadding> findZeroPadding(const Site<Instr>& site, const Operation& windowed);

}  // namespace passlens::passes
