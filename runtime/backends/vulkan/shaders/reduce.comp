#version 450
// Reductions, ArgMax, ArgMin and pools over whole images. The reduced axes are the innermost of the walk.
#include "common.glsl"
#include "fold.glsl"
#include "walk.glsl"

FIXED(how);
FIXED(epilogue);
FIXED(indexWords);  // The size of an index in the result: 1 for int32, 2 for int64.

int element(int i) { return loadA(walk(lineToRead() * extent + i).x); }
bool isSame(int a, int b) { return typeA == kWord ? isEqual(intBitsToFloat(a), intBitsToFloat(b)) : a == b; }

void main() {
  FOLD(result, 0, how, args.fill, element(i))
  if (epilogue == kPosition) {
    FOLD(position, 1, kIntMin, 0x7FFFFFFF, isSame(element(i), result) ? i : 0x7FFFFFFF)
    // As in the reference kernel, a NaN in the first position wins, since no comparison with it holds.
    result = typeA == kWord && isNan(intBitsToFloat(element(0))) ? 0 : position;
  } else if (epilogue == kAverage) {
    result = typeA == kWord ? finishFloat(quotient(intBitsToFloat(result), extent))
                            : finishInteger(roundedQuotient(result, extent));
  } else if (epilogue == kRescaled) {
    result = finishInteger(rescale(result - extent * args.zeroA, args.factorOut));
  } else if (epilogue == kScaled) {
    precise float scaled = clamp(float(result) * args.alpha + args.beta, -256, 256);
    result = finishInteger(nearestInteger(scaled));
  }
  if (!ownsLine()) return;
  store(lineIndex() * indexWords, result);
  if (indexWords == 2) store(lineIndex() * 2 + 1, 0);
}
