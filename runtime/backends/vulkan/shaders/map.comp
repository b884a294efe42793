#version 450
// Elementwise functions of up to three operands, which broadcast. An invocation makes four results.
#include "common.glsl"
#include "arithmetic.glsl"
#include "walk.glsl"

FIXED(function);
FIXED(operands);

// Whether an invocation's four elements lie along the innermost axis.
bool oneRun() { return rank == 1 || extent0 % 4 == 0; }

// The GPU's own tanh may overflow on the way to 1, and loses small arguments.
float safeTanh(float x) {
  const float s = x * x;
  return abs(x) < 0.25 ? x * (1 - s * (1.0 / 3 - s * (2.0 / 15 - s * (17.0 / 315)))) : abs(x) > 9.1 ? sign(x) : tanh(x);
}

// exp(x) - 1 for x < 0, which must not lose small arguments either.
float decayLessOne(float x) {
  return x > -0.125 ? x * (1 + x * (0.5 + x * (1.0 / 6 + x * (1.0 / 24 + x / 120)))) : exponential(x) - 1;
}

// As in runtime/backends/cpu/simd/Exponentials.h.
float normalDistribution(float x) {
  const float a = min(abs(x), 15);
  const float tail = exponential(-0.5 * a * a) * ((0.5 + a * (0.361849791 + a * (0.119418796 + a * 0.0170034522))) /
                     (1 + a * (1.52157064 + a * (0.95300398 + a * (0.299138868 + a * 0.042626195)))));
  return x < 0 ? tail : 1 - tail;
}

// x * gate, for a gate that goes from 0 at -infinity to 1 at infinity. As on the host, -infinity * 0 gives a NaN.
float gated(float x, float gate) { return isInfinite(x) ? (hasMinus(x) ? NAN : x) : x * gate; }

float floatFunction(float x, float y) {
  if (function == kPow) return power(x, y);
  if (isNan(x)) return function == kSign ? 0 : x;
  switch (function) {
    case kPRelu: return x >= 0 ? x : x * y;
    case kAbs: return abs(x);
    case kCeil: return ceil(x);
    case kCos: return sine(x, 1);
    case kElu: return x >= 0 ? x : decayLessOne(x);
    case kExp: return exponential(x);
    case kFloor: return floor(x);
    case kGelu: return gated(x, normalDistribution(x));
    case kTanhGelu: return gated(x, shareOfOneIn(exponential(-1.5957691 * x * (1 + 0.044715 * x * x))));
    case kHardSwish: return gated(x, clamp(x + 3, 0, 6)) / 6;
    case kLeakyRelu: return x > 0 ? x : x * args.alpha;
    case kLog: return logarithm(x);
    case kLogistic: return shareOfOneIn(exponential(-x));
    case kNeg: return -x;
    case kRound: return roundEven(x);
    case kSign: return float(x > 0) - float(x < 0);
    case kSin: return sine(x, 0);
    case kTanh: return safeTanh(x);
    default: return arithmetic(function, x, y, intBitsToFloat(args.least), intBitsToFloat(args.most));
  }
}

// As quantizedDiv() in the reference kernels, for values less their zero points.
int quantizedQuotient(int a, int b) {
  if (b == 0) return a == 0 ? 0 : a > 0 ? 0x7FFFFFFF : int(0x80000000);
  const int dividend = b < 0 ? -a : a, top = findMSB(abs(b)), headroom = 30 - findMSB(dividend);
  const int ratio = highProduct(dividend << headroom, reciprocalOfOnePlus((abs(b) << (31 - top)) & 0x7FFFFFFF));
  const int exponent = args.factorOut.exponent - top - headroom;
  return exponent < -31 ? 0 : rescale(ratio, Factor(args.factorOut.mantissa, exponent));
}

int quantize(float x) {
  const float steps = quotient(x, args.alpha);
  return isNan(steps) ? args.least : finishInteger(nearestInteger(clamp(steps, -131072, 131072)));
}

int apply(int a, int b, int c) {
  const float x = intBitsToFloat(a), y = intBitsToFloat(b);
  switch (function) {
    case kMaximum: return isLess(y, x) ? a : b;
    case kMinimum: return isLess(x, y) ? a : b;
    case kEqual: return int(isEqual(x, y));
    case kNotEqual: return int(!isEqual(x, y));
    case kLess: return int(isLess(x, y));
    case kLessEqual: return int(isLess(x, y) || isEqual(x, y));
    case kGreater: return int(isLess(y, x));
    case kGreaterEqual: return int(isLess(y, x) || isEqual(x, y));
    case kIntAdd: return a + b;
    case kIntSub: return a - b;
    case kIntMul: return a * b;
    case kIntFloorDiv: return a < 0 ? ~(~a / b) : a / b;  // b is positive.
    case kIntMaximum: return max(a, b);
    case kIntMinimum: return min(a, b);
    case kDequantize: return floatBitsToInt(args.alpha * float(a - args.zeroA));
    case kQuantizedAdd:
    case kQuantizedSub:
    case kQuantizedSquaredDifference:
      a = rescale((a - args.zeroA) << args.leftShift, args.factorA);
      b = rescale((b - args.zeroB) << args.leftShift, args.factorB);
      c = function == kQuantizedAdd ? a + b : function == kQuantizedSub ? a - b : (a - b) * (a - b);
      return finishInteger(rescale(c, args.factorOut));
    case kQuantizedDiv: return finishInteger(quantizedQuotient(a - args.zeroA, b - args.zeroB));
    case kQuantizedMul: return finishInteger(rescale((a - args.zeroA) * (b - args.zeroB), args.factorOut));
    case kLookUp: return loadC(a & (bitsOf(typeA) == 8 ? 255 : 65535));
    case kLookUpPair: return loadC((a & 255) << 8 | (b & 255));
    case kQuantize: return quantize(x);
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
