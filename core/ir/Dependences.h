#pragma once

#include "core/ir/Module.h"

namespace passlens {

struct SortedProgram {
  /// Every writer of a temporary comes before its readers; the order is otherwise the module's own.
  std::vector<InstrId> order;
  /// If there is no such order: instructions of which each needs the one before it, and the first the last.
  std::vector<InstrId> cycle;
};

SortedProgram sortProgram(const Module& module);

}  // namespace passlens
