#version 450
// Changes the type of elements as the reference kernel does, also where a value does not fit. An invocation makes four.
#include "common.glsl"

FIXED(meaningA);  // kSigned, kUnsigned, kTruth, kFloat or kBrainFloat.
FIXED(meaningOut);
FLAG(longA);  // Whether an element has two words.
FLAG(longOut);

// The nearest float to an integer above zero.
int floatOf(uvec2 magnitude) {
  const int top = magnitude.y != 0 ? 32 + findMSB(magnitude.y) : findMSB(magnitude.x);
  const uvec2 aligned = shiftedLeft64(magnitude, 63 - top);
  return nearestFloat(int(aligned.y >> 1 | aligned.y & 1 | uint(aligned.x != 0)), top + 127);
}

// Rounds towards zero. What does not fit 32 or 64 bits becomes the least such integer, as it does on x86-64.
uvec2 integerOf(float x) {
  // glslc writes a broken module for a local const that depends only on specialization constants.
  bool viaLong = longOut || (typeOut == kWord && meaningOut == kUnsigned);
  const int bits = longOut && meaningOut == kUnsigned && !hasMinus(x) ? 64 : viaLong ? 63 : 31;
  if (magnitudeBits(x) >= (127 + bits) << 23) return viaLong ? uvec2(0, 0x80000000u) : uvec2(0x80000000u, 0);
  if (magnitudeBits(x) < 127 << 23) return uvec2(0);
  const ivec2 parts = partsOf(x);
  const uvec2 magnitude = shiftedLeft64(uvec2(parts.x >> max(150 - parts.y, 0), 0), max(parts.y - 150, 0));
  return hasMinus(x) ? negated64(magnitude) : magnitude;
}

uvec2 convert(int i) {
  int bits = longA ? wordA(2 * i) : loadA(i);
  if (meaningA == kBrainFloat) bits <<= 16;
  if (meaningA < kFloat) {
    const uvec2 whole = uvec2(bits, longA ? wordA(2 * i + 1) : meaningA == kSigned ? bits >> 31 : 0);
    if (meaningOut == kTruth || whole == uvec2(0)) return uvec2(whole != uvec2(0), 0);
    if (meaningOut < kFloat) return whole;
    const bool minus = meaningA == kSigned && int(whole.y) < 0;
    bits = floatOf(minus ? negated64(whole) : whole) | int(minus) << 31;
  }
  if (meaningOut == kTruth) return uvec2((bits << 1) != 0, 0);
  if (meaningOut < kFloat) return integerOf(intBitsToFloat(bits));
  return uvec2(typeOut == kHalf ? narrowedToHalf(bits) : bits, 0);
}

void main() {
  const int first = 4 * globalIndex();
  if (first >= args.count) return;
  ivec4 results;
  [[unroll]] for (int j = 0; j < 4; ++j) {
    const int i = min(first + j, args.count - 1);
    const ivec2 result = ivec2(convert(i));
    results[j] = result.x;
    if (longOut) {
      storeWord(2 * i, result.x);
      storeWord(2 * i + 1, result.y);
    }
  }
  if (!longOut) store4(first, results, first + 4 <= args.count, args.count - first);
}
