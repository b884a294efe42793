// Operators that only move elements, of any size.
#pragma once

#include <cstring>

#include "runtime/loops/Walk.h"

namespace passlens::loops {

/// The walk's first steps are through `from`, and its second through `into`. Elements have `size` bytes.
inline void move(Walk walk, Index size, const void* from, void* into) {
  const Step run = walk.axes[walk.rank - 1];
  if (run.extent == 0) return;
  const bool isDense = run.first == 1 && run.second == 1;
  forEachRun(walk, 0, 0, [&](Index first, Index second) {
    const char* source = static_cast<const char*>(from) + first * size;
    char* target = static_cast<char*>(into) + second * size;
    const auto copy = [&](Index count, std::size_t bytes) {
      for (Index i = 0; i < count; ++i)
        std::memmove(target + i * run.second * size, source + i * run.first * size, bytes);
    };
    // The usual sizes are spelt out, since a copy of a known size needs no call.
    if (isDense) return copy(1, static_cast<std::size_t>(run.extent * size));
    if (size == 1) return copy(run.extent, 1);
    size == 4 ? copy(run.extent, 4) : copy(run.extent, static_cast<std::size_t>(size));
  });
}

/// Replaces the elements of the dense `into` where the condition holds. The walk is through `condition` and `from`.
inline void moveWhere(Walk walk, Index size, const std::uint8_t* condition, const void* from, void* into) {
  char* target = static_cast<char*>(into);
  forEachElement(walk, [&](Index first, Index second) {
    if (condition[first] != 0)
      std::memcpy(target, static_cast<const char*>(from) + second * size, static_cast<std::size_t>(size));
    target += size;
  });
}

/// Picks slices out of each slab of a tensor by vectors of indices. Each batch of slabs has vectors of its own.
struct Gathering {
  Index slabs, slabsInBatch;
  Index vectors, vectorLength;
  const Index* extents;  ///< One for each index of a vector.
  Index sliceBytes;
};

/// Returns false if an index is out of range.
template <class Integer>
bool gather(const Gathering& gathering, const void* from, const Integer* indices, void* into) {
  char* target = static_cast<char*>(into);
  for (Index slab = 0; slab < gathering.slabs; ++slab) {
    const Integer* index = indices + slab / gathering.slabsInBatch * gathering.vectors * gathering.vectorLength;
    for (Index vector = 0; vector < gathering.vectors; ++vector, target += gathering.sliceBytes) {
      Index slice = slab;
      for (Index axis = 0; axis < gathering.vectorLength; ++axis) {
        const std::int64_t position = *index++;
        if (position < 0 || position >= gathering.extents[axis]) return false;
        slice = slice * gathering.extents[axis] + static_cast<Index>(position);
      }
      std::memcpy(target, static_cast<const char*>(from) + slice * gathering.sliceBytes,
                  static_cast<std::size_t>(gathering.sliceBytes));
    }
  }
  return true;
}

}  // namespace passlens::loops
