// Finds the groups of operators that people know by one name. It goes by their kinds and wiring alone, and forgives
// the Reshapes and conversions that converters put between them, since nothing is computed from what it finds.
#pragma once

#include "engine/structure/DataFlow.h"

namespace passlens::engine {

struct Idiom {
  std::string_view name;   ///< "LayerNorm", "RMSNorm", "Attention", "RoPE", "SiLU", "Squeeze-excite".
  std::vector<int> nodes;  ///< In ascending order.
};

/// One that lies within another comes after it. An attention also takes in the Reshapes and Transposes around it, as
/// far as `scopeOf` (by node) puts them with its Softmax.
std::vector<Idiom> findIdioms(const DataFlow& flow, std::span<const int> scopeOf);

}  // namespace passlens::engine
