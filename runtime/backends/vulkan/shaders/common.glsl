// Operands, rescaling and clamping. Every value is held in an int: the bits of a float or int32, or a widened byte.
#extension GL_EXT_control_flow_attributes : require

#include "Interface.def"
#include "floats.glsl"

// Constants are fixed when a pipeline is made, and the host sets them by name.
#define CONSTANT(id, name) layout(constant_id = id) const int name = 1
#define FIXED(name) CONSTANT(100 + __LINE__, name)
#define FLAG(name) layout(constant_id = 100 + __LINE__) const bool name = false

CONSTANT(0, groupSize);
layout(local_size_x_id = 0) in;
layout(constant_id = 1) const int typeA = kWord;
layout(constant_id = 2) const int typeB = kWord;
layout(constant_id = 3) const int typeC = kWord;
layout(constant_id = 4) const int typeOut = kWord;

// Whether an operand's floats are rounded to 16 bits as they are loaded or stored.
layout(constant_id = 5) const bool roundsA = false;
layout(constant_id = 6) const bool roundsB = false;
layout(constant_id = 7) const bool roundsC = false;
layout(constant_id = 8) const bool roundsOut = false;

layout(push_constant) uniform Push {
  ivec4 starts;  // Of A, B, C and the result within their bindings, in units of 16 bytes.
  Arguments args;
};

int widen(int word, int byte, int type) {
  return type == kSignedByte ? bitfieldExtract(word, 8 * byte, 8) : (word >> (8 * byte)) & 255;
}

ivec4 widen(int word, int type) {
  return ivec4(widen(word, 0, type), widen(word, 1, type), widen(word, 2, type), widen(word, 3, type));
}

ivec4 widenHalves(int low, int high) { return floatBitsToInt(vec4(unpackHalf2x16(low), unpackHalf2x16(high))); }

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
  int load##X(int i) { return type##X == kWord ? word##X(i) : widen(word##X(i >> 2), i & 3, type##X); } \
  ivec4 load4##X(int i) { \
    if (type##X == kHalf) return widenHalves(word##X(i >> 1), word##X((i >> 1) + 1)); \
    return type##X == kWord ? quad##X(i >> 2) : widen(word##X(i >> 2), type##X); \
  }
INPUT(A, 0)
INPUT(B, 1)
INPUT(C, 2)

layout(binding = 3) buffer WordsOut { int wordsOut[]; };
layout(binding = 3) buffer QuadsOut { ivec4 quadsOut[]; };

void storeWord(int i, int value) { wordsOut[4 * starts.w + i] = rounded(value, roundsOut); }
void storeQuad(int i, ivec4 value) { quadsOut[starts.w + i] = rounded(value, roundsOut); }

void store(int i, int value) {
  if (typeOut == kWord) {
    storeWord(i, value);
  } else {
    // Other invocations own the other bytes of the word.
    atomicAnd(wordsOut[4 * starts.w + (i >> 2)], ~(255 << (8 * (i & 3))));
    atomicOr(wordsOut[4 * starts.w + (i >> 2)], (value & 255) << (8 * (i & 3)));
  }
}

// Stores four elements at a multiple of four if `whole`, and otherwise up to `room` of them anywhere.
void store4(int i, ivec4 value, bool whole, int room) {
  if (!whole) {
    for (int j = 0; j < min(room, 4); ++j) store(i + j, value[j]);
  } else if (typeOut == kWord) {
    storeQuad(i >> 2, value);
  } else {
    storeWord(i >> 2, (value.x & 255) | (value.y & 255) << 8 | (value.z & 255) << 16 | value.w << 24);
  }
}

// A dispatch with too many workgroups for one dimension uses two.
int groupIndex() { return int(gl_WorkGroupID.y * gl_NumWorkGroups.x + gl_WorkGroupID.x); }
int localIndex() { return int(gl_LocalInvocationID.x); }
int globalIndex() { return groupIndex() * groupSize + localIndex(); }

// Returns number % base, and divides the number by the base. It must not be negative.
int digit(inout int number, int base) {
  const int rest = int(uint(number) / uint(base));
  const int lowest = number - rest * base;
  number = rest;
  return lowest;
}

// The next three match runtime/quantization/FixedPoint.h bit for bit.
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

int roundedQuotient(int dividend, int divisor) { return sign(dividend) * ((abs(dividend) + divisor / 2) / divisor); }

int finishInteger(int x) { return clamp(x, args.least - args.zeroOut, args.most - args.zeroOut) + args.zeroOut; }

float clampFloat(float x) { return clampTo(x, intBitsToFloat(args.least), intBitsToFloat(args.most)); }
int finishFloat(float x) { return floatBitsToInt(clampFloat(x)); }

// Ends a sum of products. C holds the bias: floats, or for each channel its bias, mantissa and exponent.
int finishChannel(float sum, int channel, bool hasBias) {
  return finishFloat(hasBias ? sum + intBitsToFloat(wordC(channel)) : sum);
}

int finishChannel(int sum, int channel, bool hasBias) {
  const ivec4 entry = quadC(channel);
  return finishInteger(rescale(sum + entry.x, Factor(entry.y, entry.z)));
}
