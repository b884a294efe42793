#version 450
// Elementwise functions of up to three operands, which broadcast. An invocation makes four results.
#include "common.glsl"
#include "walk.glsl"

FIXED(function);
FIXED(operands);

// Whether an invocation's four elements lie along the innermost axis.
bool oneRun() { return rank == 1 || extent0 % 4 == 0; }

// The GPU's own tanh may overflow on the way to 1, and loses small arguments.
float safeTanh(float x) {
  return abs(x) < 0.04 ? x - x * x * x / 3 : isnan(x) ? x : tanh(clamp(x, -10, 10));
}

// erfc(x) for x >= 0, by Abramowitz and Stegun's formula 7.1.26.
float tail(float x) {
  const float t = 1 / (1 + 0.3275911 * x);
  return t * (0.254829592 + t * (-0.284496736 + t * (1.421413741 + t * (-1.453152027 + t * 1.061405429)))) * exp(-x * x);
}

float gelu(float x) {
  const float outside = tail(abs(x) * 0.70710678);
  return 0.5 * x * (x < 0 ? outside : 2 - outside);
}

float power(float x, float y) {
  if (y == 0 || x == 1) return 1;
  float magnitude = abs(x) == 1 && isinf(y) ? 1 : exp2(y * log2(abs(x)));
  if ((x == 0 || isinf(x)) && !isnan(y)) magnitude = (x == 0) == (y > 0) ? 0 : intBitsToFloat(0x7F800000);
  if (x < 0 && !isinf(x) && y != floor(y)) return intBitsToFloat(0x7FC00000);
  return floatBitsToInt(x) < 0 && mod(y, 2) == 1 ? -magnitude : magnitude;
}

float floatFunction(float x, float y) {
  switch (function) {
    case kAdd: return clampFloat(x + y);
    case kSub: return clampFloat(x - y);
    case kMul: return clampFloat(x * y);
    case kDiv: return clampFloat(x / y);
    case kSquaredDifference: return (x - y) * (x - y);
    case kPRelu: return x >= 0 ? x : x * y;
    case kPow: return power(x, y);
    case kAbs: return abs(x);
    case kCeil: return ceil(x);
    case kElu: return x >= 0 ? x : x > -0.01 ? x + x * x * (0.5 + x / 6) : exp(x) - 1;
    case kExp: return exp(x);
    case kFloor: return floor(x);
    case kGelu: return gelu(x);
    case kTanhGelu: return 0.5 * x * (1 + safeTanh(0.79788456 * (x + 0.044715 * x * x * x)));
    case kHardSwish: return x * clamp(x + 3, 0, 6) / 6;
    case kLeakyRelu: return x > 0 ? x : x * args.alpha;
    case kLog: return log(x);
    case kLogistic: return 1 / (1 + exp(-x));
    case kNeg: return -x;
    case kRound: return roundEven(x);
    case kRsqrt: return inversesqrt(x);
    case kSign: return float(x > 0) - float(x < 0);
    case kSqrt: return sqrt(x);
    case kSquare: return x * x;
    case kTanh: return safeTanh(x);
    default: return clampFloat(x);
  }
}

// Entry i of C is the least float that reaches step i of the result's range, as an int of the same order. Entry 0 is
// the result for a NaN. Unlike a division, the search rounds alike on every device.
int searchThresholds(int bits) {
  if ((bits & 0x7FFFFFFF) > 0x7F800000) return wordC(0);
  const int ordered = bits < 0 ? bits ^ 0x7FFFFFFF : bits;
  int step = 0;
  [[unroll]] for (int reach = 128; reach > 0; reach /= 2) step += wordC(step + reach) <= ordered ? reach : 0;
  return step + args.least;
}

int apply(int a, int b, int c) {
  const float x = intBitsToFloat(a), y = intBitsToFloat(b);
  switch (function) {
    case kMaximum: return x > y ? a : b;
    case kMinimum: return x < y ? a : b;
    case kEqual: return int(x == y);
    case kNotEqual: return int(!(x == y));
    case kLess: return int(x < y);
    case kLessEqual: return int(x <= y);
    case kGreater: return int(x > y);
    case kGreaterEqual: return int(x >= y);
    case kIntAdd: return a + b;
    case kIntSub: return a - b;
    case kIntMul: return a * b;
    case kIntFloorDiv: return a < 0 ? ~(~a / b) : a / b;  // b is positive.
    case kIntMaximum: return max(a, b);
    case kIntMinimum: return min(a, b);
    case kIntToFloat: return floatBitsToInt(float(a));
    case kQuantizedAdd:
    case kQuantizedSub:
      a = rescale((a - args.zeroA) << args.leftShift, args.factorA);
      b = rescale((b - args.zeroB) << args.leftShift, args.factorB);
      return finishInteger(rescale(function == kQuantizedAdd ? a + b : a - b, args.factorOut));
    case kQuantizedMul: return finishInteger(rescale((a - args.zeroA) * (b - args.zeroB), args.factorOut));
    case kLookUp: return loadC(a & 255);
    case kLookUpPair: return loadC((a & 255) << 8 | (b & 255));
    case kThresholds: return searchThresholds(a);
    case kSelect: return a != 0 ? b : c;
    default: return floatBitsToInt(floatFunction(x, y));
  }
}

void main() {
  const int first = 4 * globalIndex();
  if (first >= args.count) return;
  ivec3 at[4];
  [[unroll]] for (int j = 0; j < 4; ++j) at[j] = walk(j == 0 ? first : min(first + j, args.count - 1));

#define FOUR(X, lane, stride) \
  (!oneRun() ? ivec4(load##X(at[0].lane), load##X(at[1].lane), load##X(at[2].lane), load##X(at[3].lane)) \
           : stride == 0 ? ivec4(load##X(at[0].lane)) : load4##X(at[0].lane))
  const ivec4 a = FOUR(A, x, strideA0);
  const ivec4 b = operands > 1 ? FOUR(B, y, strideB0) : ivec4(0);
  const ivec4 c = operands > 2 ? FOUR(C, z, strideC0) : ivec4(0);
  ivec4 results;
  [[unroll]] for (int j = 0; j < 4; ++j) results[j] = apply(a[j], b[j], c[j]);
  store4(first, results, first + 4 <= args.count, args.count - first);
}
