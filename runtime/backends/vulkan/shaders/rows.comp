#version 450
// Softmax and the norms, which scale each line of elements by a statistic of the whole line, such as its sum.
#include "common.glsl"
#include "fold.glsl"

FIXED(function);
FIXED(extent);
FIXED(inner);      // From one element of a line to the next.
FIXED(gammaStep);  // 0 if one value serves all channels.
FIXED(betaStep);
FIXED(radius);

#define FOR_EACH(i) for (int i = sliceIndex(); i < extent; i += slices)

int first;
int stored(int i) { return loadA(first + i * inner); }
float real(int i) { return intBitsToFloat(stored(i)); }
void put(int i, int value) {
  if (lineIndex() < args.count) store(first + i * inner, value);
}
void put(int i, float value) { put(i, floatBitsToInt(value)); }

int saturatingShift(int x, int bits) {
  return x > (0x7FFFFFFF >> bits) ? 0x7FFFFFFF : max(x, int(0x80000000) >> bits) << bits;
}

// 1 / (1 + x) in Q0, by the same three steps of Newton's method as the reference kernel. They work in Q2.
int reciprocalOfOnePlus(int x) {
  const int halved = (x >> 1) + 0x40000000;
  int estimate = 1515870810 + highProduct(halved, -1010580540);  // 48/17 - 32/17 * halved
  for (int step = 0; step < 3; ++step) {
    estimate += saturatingShift(highProduct(estimate, (1 << 29) - highProduct(halved, estimate)), 2);
  }
  return saturatingShift(estimate, 1);
}

// B holds the exponential of each distance below the maximum, in Q0.
void byteSoftmax() {
  int top = -256;
  FOR_EACH(i) top = max(top, stored(i));
  top = foldSlices(kIntMax, top);
  int sum = 0;
  FOR_EACH(i) sum = combine(kSaturatingSum, sum, roundingShift(wordB(top - stored(i)), 12));
  sum = foldSlices(kSaturatingSum, sum);
  const int zeros = 31 - findMSB(sum);
  const int inverse = reciprocalOfOnePlus((sum << zeros) & 0x7FFFFFFF);
  const int shift = 35 - zeros;
  FOR_EACH(i) {
    const int share = shift > 31 ? 0 : roundingShift(highProduct(inverse, wordB(top - stored(i))), shift);
    put(i, min(share + args.least, args.most));
  }
}

void softmax() {
  float top = real(0);
  FOR_EACH(i) top = isLess(top, real(i)) ? real(i) : top;
  top = foldSlices(kFloatMax, top);
  float sum = 0;
  FOR_EACH(i) sum += exponential((real(i) - top) * args.beta);
  sum = foldSlices(kFloatSum, sum);
  FOR_EACH(i) {
    precise float below = real(i) - top;
    put(i, function == kSoftmax ? exponential(below * args.beta) / sum : below - logarithm(sum));
  }
}

// B holds gamma, C beta, and alpha is epsilon.
void normalise(int channel) {
  // The reference kernels square in doubles. Here a line of large values is first scaled down, to the same effect.
  int largest = 0;
  FOR_EACH(i) largest = max(largest, magnitudeBits(real(i)));
  const float scale = foldSlices(kIntMax, largest) > floatBitsToInt(1e15) ? 1.0 / 65536 / 65536 / 65536 / 65536 / 16384 : 1;
  float mean = 0;
  if (function == kInstanceNorm) {
    FOR_EACH(i) mean += real(i) * scale;
    mean = foldSlices(kFloatSum, mean) / extent;
  }
  float squares = 0;
  FOR_EACH(i) {
    precise const float centred = real(i) * scale - mean;
    squares += centred * centred;
  }
  squares = foldSlices(kFloatSum, squares);
  const float epsilon = scale == 1 ? args.alpha : min(args.alpha, 1e-37);
  const float gain = function == kL2Norm ? quotient(1, clampTo(squareRoot(squares), 1e-6 * scale, INFINITY))
                                         : inverseRoot(squares / extent + epsilon);
  FOR_EACH(i) {
    precise float y = (real(i) * scale - mean) * gain;
    if (function != kL2Norm) y *= intBitsToFloat(wordB((function == kRmsNorm ? i : channel) * gammaStep));
    put(i, function == kInstanceNorm ? clampFloat(y + intBitsToFloat(wordC(channel * betaStep))) : y);
  }
}

void localResponseNorm() {
  FOR_EACH(i) {
    float squares = 0;
    for (int j = max(i - radius, 0); j <= min(i + radius, extent - 1); ++j) squares += real(j) * real(j);
    put(i, real(i) * power(args.bias + args.alpha * squares, -args.beta));
  }
}

void main() {
  int outer = min(lineIndex(), args.count - 1);
  const int channel = digit(outer, inner);
  first = outer * extent * inner + channel;
  if (function == kByteSoftmax) {
    byteSoftmax();
  } else if (function == kSoftmax || function == kLogSoftmax) {
    softmax();
  } else if (function == kLocalResponseNorm) {
    localResponseNorm();
  } else {
    normalise(channel);
  }
}
