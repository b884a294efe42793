// Operands, rescaling and clamping. Every value is held in an int: the bits of a float, or a widened integer.
#extension GL_EXT_control_flow_attributes : require
#ifdef NARROW
#extension GL_EXT_shader_8bit_storage : require
#extension GL_EXT_shader_16bit_storage : require
#endif

#include "Interface.def"
#include "longs.glsl"
#include "floats.glsl"

// Constants are fixed when a pipeline is made, and the host sets them by name.
#define CONSTANT(id, name) layout(constant_id = id) const int name = 1
#define FIXED(name) CONSTANT(100 + __LINE__, name)
#define FLAG(name) layout(constant_id = 100 + __LINE__) const bool name = false

CONSTANT(0, groupSize);
layout(local_size_x_id = 0) in;

// How an operand's elements are stored, and whether its floats are rounded to 16 bits as they are loaded or stored.
#define OPERAND(X, slot) \
  layout(constant_id = 1 + slot) const int type##X = kWord; \
  layout(constant_id = 11 + slot) const bool rounds##X = false
OPERAND(A, 0); OPERAND(B, 1); OPERAND(C, 2); OPERAND(D, 3); OPERAND(E, 4); OPERAND(Out, 5);

layout(push_constant) uniform Push {
  int starts[6];   // Of the operands within their bindings, in units of 16 bytes.
  int firstGroup;  // A long dispatch is launched in pieces.
  Arguments args;
};

// Of the number of elements in a word.
int log2PerWord(int type) { return type == kWord ? 0 : type <= kUnsignedByte ? 2 : type <= kUnsignedShort ? 1 : 3; }
int bitsOf(int type) { return 32 >> log2PerWord(type); }

// Element i of a tensor, from the word that holds it.
int widen(int word, int i, int type) {
  const int first = (i * bitsOf(type)) & 31;
  if (type == kSignedByte || type == kSignedShort || type == kSignedNibble) return bitfieldExtract(word, first, bitsOf(type));
  const int field = int(bitfieldExtract(uint(word), first, bitsOf(type)));
  return type == kHalf ? widenedHalf(field) : field;
}

// Elements i to i + 3, from the words that hold the first two and the last two.
ivec4 widen4(int low, int high, int i, int type) {
  i = bitsOf(type) == 4 ? i & 4 : 0;
  return ivec4(widen(low, i, type), widen(low, i + 1, type), widen(high, i + 2, type), widen(high, i + 3, type));
}

int rounded(int word, bool rounds) { return rounds ? roundedToHalf(word) : word; }
ivec4 rounded(ivec4 quad, bool rounds) {
  return ivec4(rounded(quad.x, rounds), rounded(quad.y, rounds), rounded(quad.z, rounds), rounded(quad.w, rounds));
}

// loadX reads one element, and load4X four that start at a multiple of four.
#define INPUT(X, slot) \
  layout(binding = slot) readonly buffer Words##X { int words##X[]; }; \
  layout(binding = slot) readonly buffer Quads##X { ivec4 quads##X[]; }; \
  int word##X(int i) { return rounded(words##X[4 * starts[slot] + i], rounds##X); } \
  ivec4 quad##X(int i) { return rounded(quads##X[starts[slot] + i], rounds##X); } \
  int load##X(int i) { return type##X == kWord ? word##X(i) : widen(word##X(i >> log2PerWord(type##X)), i, type##X); } \
  ivec4 load4##X(int i) { \
    if (type##X == kWord) return quad##X(i >> 2); \
    const int at = i >> log2PerWord(type##X), low = word##X(at); \
    return widen4(low, bitsOf(type##X) == 16 ? word##X(at + 1) : low, i, type##X); \
  }
INPUT(A, 0)
INPUT(B, 1)
INPUT(C, 2)
INPUT(D, 3)
INPUT(E, 4)

layout(binding = 5) buffer WordsOut { int wordsOut[]; };
layout(binding = 5) buffer QuadsOut { ivec4 quadsOut[]; };
#ifdef NARROW
layout(binding = 5) buffer BytesOut { int8_t bytesOut[]; };
layout(binding = 5) buffer ShortsOut { int16_t shortsOut[]; };
#endif

void storeWord(int i, int value) { wordsOut[4 * starts[5] + i] = rounded(value, roundsOut); }
void storeQuad(int i, ivec4 value) { quadsOut[starts[5] + i] = rounded(value, roundsOut); }

void store(int i, int value) {
  if (typeOut == kWord) {
    storeWord(i, value);
    return;
  }
#ifdef NARROW
  if (bitsOf(typeOut) == 8) bytesOut[16 * starts[5] + i] = int8_t(value);
  if (bitsOf(typeOut) == 16) shortsOut[8 * starts[5] + i] = int16_t(value);
#else
  // Other invocations own the rest of the word.
  const int at = 4 * starts[5] + (i >> log2PerWord(typeOut)), first = (i * bitsOf(typeOut)) & 31;
  atomicAnd(wordsOut[at], bitfieldInsert(-1, 0, first, bitsOf(typeOut)));
  atomicOr(wordsOut[at], bitfieldInsert(0, value, first, bitsOf(typeOut)));
#endif
}

// Stores four elements at a multiple of four if `whole`, and otherwise up to `room` of them anywhere.
void store4(int i, ivec4 value, bool whole, int room) {
  if (!whole) {
    for (int j = 0; j < min(room, 4); ++j) store(i + j, value[j]);
  } else if (typeOut == kWord) {
    storeQuad(i >> 2, value);
  } else if (bitsOf(typeOut) == 16) {
    storeWord(i >> 1, (value.x & 65535) | value.y << 16);
    storeWord((i >> 1) + 1, (value.z & 65535) | value.w << 16);
  } else {
    storeWord(i >> 2, (value.x & 255) | (value.y & 255) << 8 | (value.z & 255) << 16 | value.w << 24);
  }
}

int groupIndex() { return firstGroup + int(gl_WorkGroupID.x); }
int localIndex() { return int(gl_LocalInvocationID.x); }
int globalIndex() { return groupIndex() * groupSize + localIndex(); }

// Returns number % base, and divides the number by the base. It must not be negative.
int digit(inout int number, int base) {
  const int rest = int(uint(number) / uint(base));
  const int lowest = number - rest * base;
  number = rest;
  return lowest;
}

// The next four match runtime/quantization/FixedPoint.h bit for bit.
int highProduct(int a, int b) {
  int high, low;
  imulExtended(a, b, high, low);
  return high == 0x40000000 ? 0x7FFFFFFF : (high << 1) + int(((uint(low) >> 30) + 1) >> 1);
}

int roundingShift(int x, int bits) {
  const int mask = int((1u << bits) - 1);
  return (x >> bits) + int((x & mask) > (mask >> 1) + int(x < 0));
}

int rescale(int x, Factor factor) {
  return roundingShift(highProduct(x << max(factor.exponent, 0), factor.mantissa), max(-factor.exponent, 0));
}

// `x` has 64 bits, the low word first.
int rescaleWide(uvec2 x, Factor factor) {
  const int mantissa = factor.mantissa < 0x7FFF0000 ? (factor.mantissa + 0x8000) >> 16 : 0x7FFF;
  const int bits = max(15 - factor.exponent, 1);
  uvec2 product;
  umulExtended(x.x, uint(mantissa), product.y, product.x);
  product.y += x.y * uint(mantissa) + x.x * uint(mantissa >> 31);
  product = sum64(product, shiftedLeft64(uvec2(1, 0), bits - 1));
  return bits < 32 ? int(product.x >> bits | product.y << (32 - bits)) : int(product.y) >> (bits - 32);
}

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

int roundedQuotient(int dividend, int divisor) { return sign(dividend) * ((abs(dividend) + divisor / 2) / divisor); }

int finishInteger(int x) { return clamp(x, args.least - args.zeroOut, args.most - args.zeroOut) + args.zeroOut; }

float clampFloat(float x) { return clampTo(x, intBitsToFloat(args.least), intBitsToFloat(args.most)); }
int finishFloat(float x) { return floatBitsToInt(clampFloat(x)); }

// Ends a sum of products. C holds the bias: floats, or for each channel its bias, mantissa, exponent and the high word
// of its bias.
int finishChannel(float sum, int channel, bool hasBias) {
  return finishFloat(hasBias ? sum + intBitsToFloat(wordC(channel)) : sum);
}

int finishChannel(int sum, int channel, bool hasBias) {
  const ivec4 entry = quadC(channel);
  return finishInteger(rescale(sum + entry.x, Factor(entry.y, entry.z)));
}

// A sum of up to 65536 terms is kept exactly in two ints: the sum, which wraps, and the sum of the terms' upper halves.
int finishWideChannel(int sum, int upperHalves, int channel) {
  const ivec4 entry = quadC(channel);
  const uvec2 whole = sum64(uvec2(upperHalves << 16, upperHalves >> 16), uvec2(sum - (upperHalves << 16), 0));
  return finishInteger(rescaleWide(sum64(whole, uvec2(entry.xw)), Factor(entry.y, entry.z)));
}
