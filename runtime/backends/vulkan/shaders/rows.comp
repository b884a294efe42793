#version 450
// Softmax and the norms, which scale each line of elements by a statistic of the whole line, such as its sum.
#include "common.glsl"
#include "fold.glsl"

FIXED(function);
FIXED(inner);      // From one element of a line to the next.
FIXED(gammaStep);  // 0 if one value serves all channels.
FIXED(betaStep);
FIXED(radius);

int first;
int stored(int i) { return loadA(first + i * inner); }
float real(int i) { return intBitsToFloat(stored(i)); }
void put(int i, int value) {
  if (lineIndex() < args.count) store(first + i * inner, value);
}
void put(int i, float value) { put(i, floatBitsToInt(value)); }

// B holds the exponential of each distance below the maximum, in Q0.
void byteSoftmax() {
  FOLD(top, 0, kIntMax, -256, stored(i))
  FOLD(sum, 1, kSaturatingSum, 0, roundingShift(wordB(top - stored(i)), 12))
  const int zeros = 31 - findMSB(sum);
  const int inverse = reciprocalOfOnePlus((sum << zeros) & 0x7FFFFFFF);
  const int shift = 35 - zeros;
  FOR_EACH(i) {
    const int share = shift > 31 ? 0 : roundingShift(highProduct(inverse, wordB(top - stored(i))), shift);
    put(i, min(share + args.least, args.most));
  }
}

// B holds the exponential of each distance below the maximum, and then 1 / (1 + x) for each x of 16 fraction bits.
void shortSoftmax() {
  FOLD(top, 0, kIntMax, -32768, stored(i))
  FOLD(sum, 1, kIntSum, 0, loadB(top - stored(i)))
  const int shift = findMSB(sum);
  const int normalised = shift <= 16 ? sum << (16 - shift) : ((sum >> (shift - 17)) + 1) >> 1;
  const int inverse = loadB(min(normalised, 131071));
  FOR_EACH(i) put(i, clamp((loadB(top - stored(i)) * inverse + (1 << (shift - 1))) >> shift, 0, 32767));
}

// Leaves what remains of a hybrid operator's input once it has been quantised, as in quantization/DynamicRange.cpp.
void coarsen() {
  FOLD_FLOATS(most, 0, kFloatMax, 0, function == kCoarsenSymmetric ? abs(real(i)) : real(i))
  float scale = quotient(most, 127), inverse = quotient(127, most);
  int zeroPoint = 0;
  bool isFlat = most == 0;
  if (function == kCoarsenAsymmetric) {
    FOLD_FLOATS(least, 1, kFloatMin, 0, real(i))
    precise const float range = most - least;
    scale = quotient(range, 255);
    inverse = quotient(1, scale);
    precise const float zero = 127 - 255 * quotient(most, range);
    zeroPoint = isNan(zero) ? -128 : nearestInteger(clamp(zero, -128, 127));
    isFlat = range == 0;
  }
  const int lowest = function == kCoarsenSymmetric ? -127 : -128;
  FOR_EACH(i) {
    precise const float steps = real(i) * inverse;
    const int byte = isNan(steps) ? lowest : clamp(zeroPoint + nearestInteger(clamp(steps, -256, 256)), lowest, 127);
    put(i, isFlat ? 0 : float(byte - zeroPoint) * scale);
  }
}

void softmax() {
  FOLD_FLOATS(top, 0, kFloatMax, real(0), real(i))
  FOLD_FLOATS(sum, 1, kFloatSum, 0, exponential((real(i) - top) * args.beta))
  FOR_EACH(i) {
    precise float below = real(i) - top;
    put(i, function == kSoftmax ? exponential(below * args.beta) / sum : below - logarithm(sum));
  }
}

float centred(int i, float scale, float mean) {
  precise const float distance = real(i) * scale - mean;
  return distance;
}

// B holds gamma, C beta, and alpha is epsilon.
void normalise(int channel) {
  // The reference kernels square in doubles. Here a line of large values is first scaled down, to the same effect.
  FOLD(largest, 0, kIntMax, 0, magnitudeBits(real(i)))
  const float scale = largest > floatBitsToInt(1e15) ? 1.0 / 65536 / 65536 / 65536 / 65536 / 16384 : 1;
  float mean = 0;
  if (function == kInstanceNorm) {
    FOLD_FLOATS(sum, 1, kFloatSum, 0, real(i) * scale)
    mean = quotient(sum, extent);
  }
  const int next = function == kInstanceNorm ? 2 : 1;
  FOLD_FLOATS(squares, next, kFloatSum, 0, centred(i, scale, mean) * centred(i, scale, mean))
  const float epsilon = scale == 1 ? args.alpha : min(args.alpha, 1e-37);
  const float gain = function == kL2Norm ? quotient(1, clampTo(squareRoot(squares), 1e-6 * scale, INFINITY))
                                         : inverseRoot(squares / extent + epsilon);
  FOR_EACH(i) {
    precise float y = centred(i, scale, mean) * gain;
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
  int outer = lineToRead();
  const int channel = digit(outer, inner);
  first = outer * extent * inner + channel;
  if (function == kByteSoftmax) {
    byteSoftmax();
  } else if (function == kShortSoftmax) {
    shortSoftmax();
  } else if (function == kCoarsenSymmetric || function == kCoarsenAsymmetric) {
    coarsen();
  } else if (function == kSoftmax || function == kLogSoftmax) {
    softmax();
  } else if (function == kLocalResponseNorm) {
    localResponseNorm();
  } else {
    normalise(channel);
  }
}
