// Which axes gathers and scatters index. All throw InvalidInput if the operands and attributes do not fit.
#pragma once

#include "core/ops/OpCall.h"

namespace passlens::shapes {

struct GatherAxes {
  int batchAxes = 0;  ///< How many leading axes the data and the indices share.
  int axis = 0;
};
GatherAxes gatherAxesOf(const OpCall& call);

/// A StablehloGather or StablehloScatter moves one window of its operand for each index vector. The windows lie in the
/// gather's result or the scatter's updates, here called the stack.
struct IndexedWindows {
  Shape stack;
  std::vector<int> stackAxes;  ///< For each axis of the operand, that of the stack which runs along it, or -1.
  std::vector<int> indexAxes;  ///< For each axis of the stack, that of the indices which runs along it, or -1.
  std::vector<int> startAxes;  ///< For each entry of an index vector, the axis of the operand that it moves along.
  int vectorAxis = 0;          ///< The axis of the indices that holds the vectors; their rank if each is one number.
  Shape window;                ///< An extent for each axis of the operand.
};
IndexedWindows indexedWindowsOf(const OpCall& call);

}  // namespace passlens::shapes
