// Float functions that treat NaN and infinity as the reference kernels do. A driver may assume that there are none, and
// GLSL leaves its functions undefined outside their domains, so these look at the bits.
const int kInfinityBits = 0x7F800000;
#define INFINITY intBitsToFloat(kInfinityBits)
#define NAN intBitsToFloat(0x7FC00000)

int magnitudeBits(float x) { return floatBitsToInt(x) & 0x7FFFFFFF; }
bool isNan(float x) { return magnitudeBits(x) > kInfinityBits; }
bool isInfinite(float x) { return magnitudeBits(x) == kInfinityBits; }
bool isFinite(float x) { return magnitudeBits(x) < kInfinityBits; }
bool hasMinus(float x) { return floatBitsToInt(x) < 0; }

// Maps floats other than NaN to ints that compare in the same way. Both zeros give 0.
int orderOf(float x) { return hasMinus(x) ? -magnitudeBits(x) : magnitudeBits(x); }
bool isLess(float x, float y) { return !isNan(x) && !isNan(y) && orderOf(x) < orderOf(y); }
bool isEqual(float x, float y) { return !isNan(x) && orderOf(x) == orderOf(y); }

// A NaN passes through.
float clampTo(float x, float least, float most) { return isNan(x) ? x : clamp(x, least, most); }

float quotient(float x, float y) {
  if (isNan(x) || isNan(y) || (x == 0 && y == 0) || (isInfinite(x) && isInfinite(y))) return NAN;
  const int minus = (floatBitsToInt(x) ^ floatBitsToInt(y)) & int(0x80000000);
  if (y == 0 || isInfinite(x)) return intBitsToFloat(minus | kInfinityBits);
  if (isInfinite(y)) return intBitsToFloat(minus);
  // A GPU multiplies by the reciprocal, which must not underflow.
  precise const float shrink = abs(y) > 1e37 ? 0.125 : 1;
  precise const float ratio = (x * shrink) / (y * shrink);
  return ratio;
}

// Computed as exp(x / 2) squared, since a driver's exp() may saturate near the ends of the float range.
float exponential(float x) {
  if (isNan(x)) return x;
  if (x > 88.7228355) return INFINITY;
  precise const float root = exp(0.5 * max(x, -110));
  precise const float square = root * root;
  return min(square, 3.40282347e38);
}

float logarithm(float x) {
  if (isNan(x) || x < 0) return NAN;
  if (x == 0) return -INFINITY;
  if (isInfinite(x)) return x;
  // Near 1, a GPU promises only a small absolute error.
  const float t = (x - 1) / (x + 1), s = t * t;
  return abs(x - 1) < 0.25 ? 2 * t * (1 + s * (1.0 / 3 + s * (0.2 + s / 7))) : log(x);
}

float squareRoot(float x) { return isNan(x) || x < 0 ? NAN : x == 0 || isInfinite(x) ? x : sqrt(x); }

float inverseRoot(float x) {
  return isNan(x) || x < 0 ? NAN : x == 0 || isInfinite(x) ? quotient(1, x) : inversesqrt(x);
}

float power(float x, float y) {
  if (isEqual(y, 0) || isEqual(x, 1)) return 1;
  if (isNan(x) || isNan(y)) return NAN;
  // These are common, and must be exact.
  if (y == 1) return x;
  if (y == 2) return x * x;
  const bool isWhole = isInfinite(y) || y == floor(y);
  if (x < 0 && isFinite(x) && !isWhole) return NAN;
  const bool isExtreme = x == 0 || isInfinite(x) || isInfinite(y);
  const float magnitude = abs(x) == 1 ? 1
                          : isExtreme ? ((abs(x) > 1) == (y > 0) ? INFINITY : 0)
                                      : exponential(y * logarithm(abs(x)));
  const bool isOdd = isWhole && abs(y) < 16777216 && (int(y) & 1) == 1;
  return hasMinus(x) && isOdd ? -magnitude : magnitude;
}

// The bits of the nearest 16-bit float, as a 32-bit one, with ties to even. A driver may skip a conversion there and
// back, or round it towards zero, but it cannot change arithmetic on integers.
int roundedToHalf(int bits) {
  const int magnitude = bits & 0x7FFFFFFF, minus = bits ^ magnitude;
  if (magnitude > kInfinityBits) return bits;
  if (magnitude >= 0x477FF000) return minus | kInfinityBits;                        // From 65520 on.
  if (magnitude < 0x33800000) return minus | (magnitude > 0x33000000 ? 0x33800000 : 0);  // Below 2^-24.
  // Ten bits of the fraction remain, and fewer below 2^-14.
  const int dropped = 13 + max(113 - (magnitude >> 23), 0);
  const int odd = ((magnitude | 0x800000) >> dropped) & 1;
  return minus | (magnitude + (1 << (dropped - 1)) - 1 + odd) >> dropped << dropped;
}
