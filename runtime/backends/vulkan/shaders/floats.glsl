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
// The same, but it keeps a subnormal, which clamp() may take for zero.
float clampBits(float x, float least, float most) { return isLess(x, least) ? least : isLess(most, x) ? most : x; }

// The bits of the float nearest to significand * 2^(exponent - 157), with ties to even. The significand's highest bit
// is bit 30, and its lowest is set if any beyond it would be.
int nearestFloat(int significand, int exponent) {
  if (exponent > 254) return kInfinityBits;
  const int dropped = 7 + max(1 - exponent, 0);
  if (dropped > 31) return 0;
  const uint raised = uint(significand) + (1u << (dropped - 1)) - 1 + (uint(significand) >> dropped & 1);
  return (max(exponent - 1, 0) << 23) + int(raised >> dropped);
}

// A significand of 24 bits and a biased exponent, for a finite float other than zero.
ivec2 partsOf(float x) {
  const int bits = magnitudeBits(x), missing = max(23 - findMSB(bits), 0);
  return ivec2(((bits << missing) & 0x7FFFFF) | 0x800000, max(bits >> 23, 1) - missing);
}

// Rounded as on the host. A driver's division may be 2.5 units off in the last place, so that 6 / 3 is below 2, and a
// Floor or a Cast then gives 1. Here it only makes a guess, which the integer remainder corrects.
float quotient(float x, float y) {
  const bool xIsZero = magnitudeBits(x) == 0, yIsZero = magnitudeBits(y) == 0;
  if (isNan(x) || isNan(y) || (xIsZero && yIsZero) || (isInfinite(x) && isInfinite(y))) return NAN;
  const int minus = (floatBitsToInt(x) ^ floatBitsToInt(y)) & int(0x80000000);
  if (yIsZero || isInfinite(x)) return intBitsToFloat(minus | kInfinityBits);
  if (xIsZero || isInfinite(y)) return intBitsToFloat(minus);
  ivec2 a = partsOf(x);
  const ivec2 b = partsOf(y);
  if (a.x < b.x) a = ivec2(2 * a.x, a.y - 1);
  const float inverse = 1 / float(b.x);
  int whole = int(float(a.x) * inverse * 16777216);
  whole += int(floor(float((a.x << 24) - whole * b.x) * inverse));
  const int rest = (a.x << 24) - whole * b.x;
  whole += int(rest >= b.x) - int(rest < 0);
  return intBitsToFloat(minus | nearestFloat(whole << 6 | int(whole * b.x != a.x << 24), a.y - b.y + 127));
}

// 1 / (1 + x) for x >= 0, to within the driver's rounding. Vulkan leaves a division by more than 2^126 undefined.
float shareOfOneIn(float x) { return isNan(x) ? x : magnitudeBits(x) > 0x7E800000 ? 0 : 1 / (1 + x); }

// Ties go away from zero, where GLSL's round() leaves them to the driver. The magnitude must be below 2^31.
int nearestInteger(float x) { return int(x) + int(2 * (x - trunc(x))); }

// sin(x + quarters * pi / 2). Vulkan promises only 11 bits of its own, and only from -pi to pi.
float sine(float x, int quarters) {
  if (!isFinite(x)) return NAN;
  float angle = abs(x);
  uint quadrant = 0;
  if (angle > 0.75) {
    // Payne and Hanek's reduction: only 96 of the bits of 2 / pi matter to x * 2 / pi modulo 4.
    const uint twoByPi[] = {0, 0xA2F9836Eu, 0x4E441529u, 0xFC2757D1u, 0xF534DDC0u, 0xDB629599u, 0x3C439041u, 0xFE5163ABu};
    const ivec2 parts = partsOf(x);
    const int word = (parts.y - 120) >> 5, bit = (parts.y - 120) & 31;
    uvec3 bits, high, low;
    for (int i = 0; i < 3; ++i) bits[i] = shiftedLeft64(uvec2(twoByPi[word + i + 1], twoByPi[word + i]), bit).y;
    umulExtended(bits, uvec3(parts.x), high, low);
    const uvec2 turns = sum64(low.yx, high.zy);
    quadrant = (turns.y + (1u << 29)) >> 30;
    angle = (float(int(turns.y - (quadrant << 30))) + float(turns.x) / 4294967296.0) * (1.57079632679 / 1073741824.0);
  }
  quadrant += quarters;
  const float s = angle * angle;
  const float magnitude =
      (quadrant & 1) == 0 ? angle * (1 - s * (1.0 / 6 - s * (1.0 / 120 - s * (1.0 / 5040 - s * (1.0 / 362880)))))
                          : 1 - s * (0.5 - s * (1.0 / 24 - s * (1.0 / 720 - s * (1.0 / 40320 - s * (1.0 / 3628800)))));
  return ((quadrant & 2) != 0) != (hasMinus(x) && quarters == 0) ? -magnitude : magnitude;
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
  return isNan(x) || x < 0 ? NAN : isInfinite(x) ? 0 : x == 0 ? (hasMinus(x) ? -INFINITY : INFINITY) : inversesqrt(x);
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

// From the bits of a 16-bit float to those of a 32-bit one. unpackHalf2x16() may turn everything below 2^-14 into zero.
int widenedHalf(int bits) {
  const int magnitude = bits & 0x7FFF, minus = (bits ^ magnitude) << 16;
  if (magnitude < 0x400) return minus | floatBitsToInt(float(magnitude) * (1.0 / 16777216));
  return minus | ((magnitude << 13) + (magnitude < 0x7C00 ? 112 << 23 : 224 << 23));
}

// The other way.
int narrowedToHalf(int bits) {
  const int magnitude = roundedToHalf(bits) & 0x7FFFFFFF, minus = (bits >> 16) & 0x8000;
  if (magnitude >= kInfinityBits) return minus | (magnitude == kInfinityBits ? 0x7C00 : 0x7E00);
  return minus | (magnitude < 113 << 23 ? int(intBitsToFloat(magnitude) * 16777216) : (magnitude - (112 << 23)) >> 13);
}
