#version 450
// Reductions, ArgMax, ArgMin and pools over whole images. The reduced axes are the innermost of the walk.
#include "common.glsl"
#include "fold.glsl"
#include "walk.glsl"

FIXED(how);
FIXED(epilogue);
FIXED(folded);      // Elements for each result.
FIXED(indexWords);  // The size of an index in the result: 1 for int32, 2 for int64.

void main() {
  const int line = min(lineIndex(), args.count - 1);
  int value = args.fill;
  int position = 0x7FFFFFFF;
  for (int step = 0; step < (folded + slices - 1) / slices; ++step) {
    const int i = step * slices + sliceIndex();
    if (folded % slices != 0 && i >= folded) break;
    const int x = loadA(walk(line * folded + i).x);
    const int next = combine(how, value, x);
    if (next != value || (x == value && position > i)) position = i;
    value = next;
  }
  int result = foldSlices(how, value);

  if (epilogue == kPosition) {
    const bool wins = typeA == kWord ? isEqual(intBitsToFloat(value), intBitsToFloat(result)) : value == result;
    result = foldSlices(kIntMin, wins ? position : 0x7FFFFFFF);
    // As in the reference kernel, a NaN in the first position wins, since no comparison with it holds.
    if (typeA == kWord && isNan(intBitsToFloat(loadA(walk(line * folded).x)))) result = 0;
  } else if (epilogue == kAverage) {
    result = typeA == kWord ? finishFloat(intBitsToFloat(result) / folded) : finishInteger(roundedQuotient(result, folded));
  } else if (epilogue == kRescaled) {
    result = finishInteger(rescale(result - folded * args.zeroA, args.factorOut));
  } else if (epilogue == kScaled) {
    precise float scaled = clamp(float(result) * args.alpha + args.beta, -256, 256);
    result = finishInteger(int(scaled) + int(2 * (scaled - trunc(scaled))));
  }
  if (sliceIndex() != 0 || lineIndex() >= args.count) return;
  store(line * indexWords, result);
  if (indexWords == 2) store(line * 2 + 1, 0);
}
