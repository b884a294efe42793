#pragma once

#include "core/ir/Model.h"

namespace passlens::engine {

/// A few instructions as a model of their own, which costs no more to run for coming from a large one.
struct Slice {
  Model model;
  std::vector<BagId> inputs;   ///< The bags that the instructions only read, as the whole module numbers them.
  std::vector<BagId> outputs;  ///< Those that they write.
};

/// The instructions must be in the program, in any order. Throws Unsupported if one calls a subgraph.
Slice sliceOf(const Module& module, std::span<const InstrId> instrs);

}  // namespace passlens::engine
