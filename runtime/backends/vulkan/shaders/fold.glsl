// A parallel reduction in shared memory. Several invocations each reduce a slice of one line of elements, and then
// combine their results.
//
// A long line is cut into parts, for several workgroups. The shader is then launched once for each of its folds, and
// once more. Stage n ends at fold n and stores the result of each part. Later stages combine those from E.
CONSTANT(80, slices);  // A power of two.
layout(constant_id = 81) const bool contiguous = true;  // Whether neighbouring invocations share a line.
CONSTANT(82, extent);  // Of a line.
CONSTANT(83, parts);
CONSTANT(84, stage);
const int linesPerGroup = groupSize / slices;
const int partExtent = (extent + parts - 1) / parts;

shared int partials[groupSize];

int sliceIndex() { return contiguous ? localIndex() % slices : localIndex() / linesPerGroup; }
int groupsPerPart() { return (args.count + linesPerGroup - 1) / linesPerGroup; }
int partIndex() { return parts == 1 ? 0 : groupIndex() / groupsPerPart(); }
int lineIndex() {
  const int group = groupIndex() - partIndex() * groupsPerPart();
  return group * linesPerGroup + (contiguous ? localIndex() / slices : localIndex() % linesPerGroup);
}
// Spare invocations must reach the barriers too, so they repeat the last line.
int lineToRead() { return min(lineIndex(), args.count - 1); }
bool ownsLine() { return sliceIndex() == 0 && lineIndex() < args.count; }

// Over the positions in a line that are this invocation's.
#define FOR_EACH(i) \
  for (int i = partIndex() * partExtent + sliceIndex(), end = min((partIndex() + 1) * partExtent, extent); i < end; i += slices)

// The maximum and the minimum ignore a NaN in `b`.
int combine(int how, int a, int b) {
  const float x = intBitsToFloat(a), y = intBitsToFloat(b);
  precise const float sum = x + y;
  switch (how) {
    case kFloatSum: return floatBitsToInt(sum);
    case kFloatProduct: return floatBitsToInt(x * y);
    case kFloatMax: return isLess(x, y) ? b : a;
    case kFloatMin: return isLess(y, x) ? b : a;
    case kIntSum: return a + b;
    case kIntMax: return max(a, b);
    case kIntMin: return min(a, b);
    default: return int(min(uint(a) + uint(b), 0x7FFFFFFFu));
  }
}

// Every invocation of the workgroup must call it, and each gets its line's result.
int foldSlices(int how, int value) {
  if (slices == 1) return value;
  const int step = contiguous ? 1 : linesPerGroup;
  partials[localIndex()] = value;
  barrier();
  for (int reach = slices / 2; reach > 0; reach /= 2) {
    if (sliceIndex() < reach) {
      value = combine(how, value, partials[localIndex() + reach * step]);
      partials[localIndex()] = value;
    }
    barrier();
  }
  value = partials[localIndex() - sliceIndex() * step];
  barrier();
  return value;
}

// Declares `result`, an int, as fold n of the shader: that of `element`, which is an int that depends on i.
#define FOLD(result, n, how, start, element) \
  int result = start; \
  if (parts == 1 || stage == n) { \
    FOR_EACH(i) result = combine(how, result, element); \
  } else { \
    const int firstPart = n * ((args.count * parts + 63) & ~63) + lineToRead() * parts; \
    for (int part = sliceIndex(); part < parts; part += slices) result = combine(how, result, wordE(firstPart + part)); \
  } \
  result = foldSlices(how, result); \
  if (parts > 1 && stage == n) { \
    if (ownsLine()) storeWord(lineIndex() * parts + partIndex(), result); \
    return; \
  }

#define FOLD_FLOATS(result, n, how, start, element) \
  FOLD(result##Bits, n, how, floatBitsToInt(float(start)), floatBitsToInt(element)) \
  const float result = intBitsToFloat(result##Bits);
