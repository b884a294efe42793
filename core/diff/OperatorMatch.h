#pragma once

#include "core/diff/InterfaceDiff.h"
#include "core/diff/OperatorGraph.h"

namespace passlens {

/// Pairs the nodes of two graphs by structure and weights; names only settle doubts. Paired operators are of one kind.
/// It takes time in proportion to the graphs.
Correspondence matchOperators(const OperatorGraph& before, const OperatorGraph& after, const InterfaceMatch& interface);

}  // namespace passlens
