#pragma once

#include "core/diff/InterfaceDiff.h"
#include "core/diff/OperatorGraph.h"

namespace passlens {

enum class MatchBy : std::uint8_t {
  Structure,
  Id,  ///< For stages of one timeline. It holds only between subgraphs of the same index; others go by structure.
};

/// What is what in two subgraphs of different files. The models must outlive it.
struct ModuleMatch {
  ModuleMatch(const Model& earlier, ModuleId was, const Model& later, ModuleId now, MatchBy by = MatchBy::Structure);

  OperatorGraph before;
  OperatorGraph after;
  InterfaceMatch interface;
  Correspondence operators;  ///< By node.
  Correspondence objects;    ///< By id: those that should hold the same values.
};

}  // namespace passlens
