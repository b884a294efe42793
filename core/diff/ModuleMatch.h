#pragma once

#include "core/diff/InterfaceDiff.h"
#include "core/diff/OperatorGraph.h"

namespace passlens {

/// What is what in two subgraphs of different files. The models must outlive it.
struct ModuleMatch {
  ModuleMatch(const Model& earlier, ModuleId was, const Model& later, ModuleId now);

  OperatorGraph before;
  OperatorGraph after;
  InterfaceMatch interface;
  Pairing operators;  ///< By node.
  Pairing objects;    ///< By id: those that should hold the same values.
};

}  // namespace passlens
