#version 450
// Moves data from A without looking at it, in units of 1, 4 or 16 bytes. An invocation moves one unit.
#include "common.glsl"
#include "walk.glsl"

FIXED(unit);
// With neither of these, the walk has the strides of A and of the result.
FLAG(byRuns);     // B lists args.fill runs, each as its first unit and its offset and stride on both sides.
FLAG(byTables);   // B has a table of offsets for each axis whose stride in A is 0. It starts at the stride in B.
FLAG(translates);  // C gives each byte a new value.

#ifdef INDEXED
// B holds indices along one axis of A, and C is set if one of them lies outside it.
FIXED(indexWords);
FIXED(indexedExtent);
FIXED(indexedStride);
layout(binding = 2) buffer Fault { int fault[]; };
#endif

// Where to read and where to write. Padding is read at -1.
ivec2 route(int index) {
  if (byRuns) {
    int run = 0;
    for (int reach = 1 << findMSB(args.fill); reach > 0; reach /= 2) {
      if (run + reach < args.fill && wordB(5 * (run + reach)) <= index) run += reach;
    }
    run *= 5;
    return ivec2(wordB(run + 1), wordB(run + 2)) + (index - wordB(run)) * ivec2(wordB(run + 3), wordB(run + 4));
  }
  if (byTables) {
    const int into = index;
    int from = 0, padding = 0;
#define LOOK_UP(coordinate, strides) { \
      const int along = coordinate; \
      const int offset = strides.x != 0 ? along * strides.x : wordB(strides.y + along); \
      from += offset; \
      padding |= offset; \
    }
    FOR_EACH_AXIS(LOOK_UP);
    return ivec2(padding < 0 ? -1 : from, into);
  }
  const ivec3 at = walk(index);
#ifdef INDEXED
  const int position = wordB(at.y * indexWords);
  const bool fits = uint(position) < uint(indexedExtent) && (indexWords == 1 || wordB(at.y * 2 + 1) == 0);
  if (!fits) fault[4 * starts.z] = 1;
  return ivec2(fits ? at.x + position * indexedStride : -1, index);
#else
  return ivec2(args.firstA, args.firstOut) + at.xy;
#endif
}

void main() {
  if (globalIndex() >= args.count) return;
  const ivec2 at = route(globalIndex());
  if (unit == 16) {
    storeQuad(at.y, at.x < 0 ? ivec4(args.fill) : quadA(at.x));
  } else if (unit == 4) {
    storeWord(at.y, at.x < 0 ? args.fill : wordA(at.x));
  } else {
    const int byte = at.x < 0 ? args.fill >> (8 * (at.y & 3)) : loadA(at.x);
    store(at.y, translates ? loadC(byte) : byte);
  }
}
