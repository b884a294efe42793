// A parallel reduction in shared memory. Several invocations each reduce a slice of one line of elements, and then
// combine their results.
CONSTANT(80, slices);  // A power of two.
layout(constant_id = 81) const bool contiguous = true;  // Whether neighbouring invocations share a line.
const int linesPerGroup = groupSize / slices;

shared int partials[groupSize];

int sliceIndex() { return contiguous ? localIndex() % slices : localIndex() / linesPerGroup; }
int lineIndex() {
  return groupIndex() * linesPerGroup + (contiguous ? localIndex() / slices : localIndex() % linesPerGroup);
}

// The maximum and the minimum ignore a NaN in `b`.
int combine(int how, int a, int b) {
  const float x = intBitsToFloat(a), y = intBitsToFloat(b);
  switch (how) {
    case kFloatSum: return floatBitsToInt(x + y);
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

float foldSlices(int how, float value) { return intBitsToFloat(foldSlices(how, floatBitsToInt(value))); }
