// Row-major walks through two tensors at once, which is all that broadcasting, transposing and slicing need.
#pragma once

#include "runtime/loops/Basics.h"

namespace passlens::loops {

/// One axis, and how far each of the two tensors moves along it.
struct Step {
  Index extent;
  Index first;
  Index second;
};

/// It has at least one axis.
struct Walk {
  const Step* axes;
  Index rank;
};

/// Calls visit(first, second) at the start of each run along the last axis.
template <class Visit>
void forEachRun(Walk walk, Index first, Index second, const Visit& visit) {
  if (walk.rank == 1) return visit(first, second);
  const Step axis = *walk.axes;
  for (Index i = 0; i < axis.extent; ++i)
    forEachRun({walk.axes + 1, walk.rank - 1}, first + i * axis.first, second + i * axis.second, visit);
}

/// Calls visit(first, second) for each element.
template <class Visit>
void forEachElement(Walk walk, const Visit& visit) {
  const Step run = walk.axes[walk.rank - 1];
  forEachRun(walk, 0, 0, [&](Index first, Index second) {
    for (Index i = 0; i < run.extent; ++i) visit(first + i * run.first, second + i * run.second);
  });
}

}  // namespace passlens::loops
