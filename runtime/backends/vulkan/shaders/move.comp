#version 450
// Moves data from A without looking at it, in units of 1, 2, 4 or 16 bytes. An invocation moves one unit.
#include "common.glsl"
#include "scales.glsl"
#include "walk.glsl"

FIXED(unit);
// With neither of these, the walk has the strides of A and of the result.
FLAG(byRuns);     // B lists args.fill runs, each as its first unit and its offset and stride on both sides.
FLAG(byTables);   // An axis whose stride in A is 0 looks up both offsets in a table in B. Its third stride says where.
FLAG(translates);  // C is a lookup table that maps each byte to a new value.
// B says where the copy starts along args.fill axes of the result. C has the greatest start and the stride of each.
FLAG(displaced);
FIXED(indexWords);  // 1 for int32, 2 for int64.

#ifdef INDEXED
// B holds indices along up to four neighbouring axes of A, and C is set if one of them is out of range.
FLAG(dequantizes);  // A unit is one weight, which becomes a float.
FIXED(indexedAxes);
FIXED(indexedExtent0);
FIXED(indexedExtent1);
FIXED(indexedExtent2);
FIXED(indexedExtent3);
FIXED(sliceUnits);
layout(binding = 2) buffer Fault { int fault[]; };
#endif

int displacement() {
  int sum = 0;
  for (int axis = 0; axis < args.fill; ++axis) {
    const int low = wordB(axis * indexWords), high = indexWords == 2 ? wordB(2 * axis + 1) : low >> 31;
    const uint start = high < 0 ? 0 : high > 0 ? 0xFFFFFFFFu : uint(low);
    sum += int(min(start, uint(wordC(2 * axis)))) * wordC(2 * axis + 1);
  }
  return sum;
}

// Where to read and where to write. The first is -1 for padding, and the second if another dispatch writes the unit.
ivec2 offsetsOf(int index) {
  if (byRuns) {
    int run = 0;
    for (int reach = 1 << findMSB(args.fill); reach > 0; reach /= 2) {
      if (run + reach < args.fill && wordB(5 * (run + reach)) <= index) run += reach;
    }
    run *= 5;
    return ivec2(wordB(run + 1), wordB(run + 2)) + (index - wordB(run)) * ivec2(wordB(run + 3), wordB(run + 4));
  }
  if (byTables) {
    ivec2 sum = ivec2(0);
    int padding = 0;
#define LOOK_UP(coordinate, strides) { \
      const int along = coordinate; \
      const int entry = 2 * (strides.z + along); \
      const ivec2 offsets = strides.x != 0 ? along * strides.xy : ivec2(wordB(entry), wordB(entry + 1)); \
      sum += offsets; \
      padding |= offsets.x; \
    }
    FOR_EACH_AXIS(LOOK_UP);
    return ivec2(padding < 0 ? -1 : sum.x, sum.y);
  }
  const ivec3 at = walk(index);
#ifdef INDEXED
  const int extents[] = {indexedExtent0, indexedExtent1, indexedExtent2, indexedExtent3};
  bool fits = true;
  int slice = 0;
  [[unroll]] for (int axis = 0; axis < indexedAxes; ++axis) {
    const int first = (at.y * indexedAxes + axis) * indexWords;
    fits = fits && uint(wordB(first)) < uint(extents[axis]) && (indexWords == 1 || wordB(first + 1) == 0);
    slice = slice * extents[axis] + wordB(first);
  }
  if (!fits) fault[4 * starts[2]] = 1;
  slice -= args.lowestIndex;
  return fits && uint(slice) < uint(args.indexCount) ? ivec2(at.x + slice * sliceUnits, index) : ivec2(-1);
#else
  return ivec2(args.firstA, args.firstOut + (displaced ? displacement() : 0)) + at.xy;
#endif
}

void main() {
  if (globalIndex() >= args.count) return;
  const ivec2 at = offsetsOf(globalIndex());
#ifdef INDEXED
  if (at.y < 0) return;
  if (dequantizes) {
    storeWord(at.y, scaled(ivec4(loadA(at.x)), args.firstA + at.x).x);
    return;
  }
#endif
  if (unit == 16) {
    storeQuad(at.y, at.x < 0 ? ivec4(args.fill) : quadA(at.x));
  } else if (unit == 4) {
    storeWord(at.y, at.x < 0 ? args.fill : wordA(at.x));
  } else {
    const int value = at.x < 0 ? args.fill >> (8 * (at.y * unit & 3)) : loadA(at.x);
    store(at.y, translates ? loadC(value) : value);
  }
}
