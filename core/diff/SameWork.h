#pragma once

#include "core/ir/Casting.h"
#include "core/ir/Edge.h"

namespace passlens {

/// Whether two versions of an instruction have the same tree, operands and results, wherever they run.
inline bool doSameWork(const Instr& a, const Instr& b) {
  if (a.body.index() != b.body.index() || edgesOf(a) != edgesOf(b)) return false;
  return !isa<Shuffle>(a) || cast<Shuffle>(a).moves == cast<Shuffle>(b).moves;
}

}  // namespace passlens
