#version 450
// Convolutions and matrix products, as the product of [rows, inner] inputs in A and [columns, inner] weights in B.
//
// A workgroup makes one tile of the result. At each step it gathers a few quads of the inner axis, straight from the
// image, into shared memory, while the loads for the next step are already under way. An invocation sums threadRows by
// 4 results in registers. Where there are too few tiles to fill the device, tiles are small and the invocations form
// slices that split the inner axis between them, which needs no second dispatch.
#ifdef PACKED
#extension GL_EXT_spirv_intrinsics : require
// OpSDot of two words that each hold four signed bytes.
spirv_instruction(extensions = ["SPV_KHR_integer_dot_product"], capabilities = [6018, 6019], id = 4450)
int packedDot(int a, int b, spirv_literal int format);
#endif
#include "common.glsl"
#include "arithmetic.glsl"
#include "scales.glsl"
#include "sweep.glsl"
#include "walk.glsl"  // Over the layers: groups, batches of matrices, or the phases of a transposed convolution.

FIXED(rows);
FIXED(columns);
FIXED(depth);  // The input channels under one filter tap.
FIXED(rowStrideA);
FIXED(depthStrideA);
FIXED(columnStrideB);
FIXED(depthStrideB);
FIXED(rowStrideOut);
FIXED(layerChannels);  // From one layer's bias to the next.
FLAG(pointwise);       // Row i is pixel i.
FLAG(hasBias);
FLAG(quadsInA);  // Whether four neighbours can be moved at once.
FLAG(quadsInB);
FLAG(quadsInOut);
FLAG(scalesB);       // B holds integers that stand for floats.
FLAG(centresB);      // B has a zero point other than the middle of its type.
FLAG(addsResidual);  // E is added to the result, which is then clamped to args.alpha and args.beta.

// A phase of a transposed convolution makes the output pixels whose coordinates are equal modulo the stride.
FLAG(transposed);
FIXED(phasesDown);
FIXED(phasesAcross);
FIXED(filterHeight);
FIXED(filterWidth);
FIXED(cropTop);
FIXED(cropLeft);
FIXED(outputHeight);
FIXED(outputWidth);

FIXED(tileRows);
FIXED(tileColumns);
FIXED(tileQuads);
FIXED(threadRows);

const int inner = windowHeight * windowWidth * depth;
const int across = tileColumns / 4;
const int down = tileRows / threadRows;
const int lanes = across * down;
const int slices = groupSize / lanes;
const int loadsA = (tileRows * tileQuads + groupSize - 1) / groupSize;
const int loadsB = (tileColumns * tileQuads + groupSize - 1) / groupSize;
// An odd row length avoids bank conflicts in shared memory.
const int pitch = (tileRows + tileColumns) | 1;
#ifdef WIDE
const int planes = 2;  // See finishWideChannel().
#else
const int planes = 1;
#endif
const int sumsPerThread = threadRows * planes;
const int sumCount = slices > 1 ? groupSize * sumsPerThread : 1;

#if defined(PACKED)
// Bytes stay four to a word, and keep their zero points until the sums are complete. Unsigned ones are moved by 128.
#define Sums ivec4
#define Quad int
#define Partial int
const int kOnes = 0x01010101;
int signedZero(int zeroPoint, int type) { return type == kUnsignedByte ? zeroPoint - 128 : zeroPoint; }
void accumulate(inout int sum, Quad a, Quad b) { sum += packedDot(a, b, 0); }
#elif defined(WIDE)
#define Sums ivec4
#define Quad ivec4
#define Partial ivec2
Quad quadOf(ivec4 stored, int zeroPoint) { return stored - zeroPoint; }
void accumulate(inout ivec2 sum, Quad a, Quad b) {
  const ivec4 terms = a * b, upper = terms >> 16;
  const int four = terms.x + terms.y + terms.z + terms.w;
  // With weights of up to 8 bits, four products fit a word and count as one term.
  sum += ivec2(four, bitsOf(typeB) == 16 ? upper.x + upper.y + upper.z + upper.w : four >> 16);
}
#elif defined(QUANTIZED)
#define Sums ivec4
#define Quad ivec4
#define Partial int
Quad quadOf(ivec4 stored, int zeroPoint) { return stored - zeroPoint; }
void accumulate(inout int sum, Quad a, Quad b) { sum += a.x * b.x + a.y * b.y + a.z * b.z + a.w * b.w; }
#else
#define Sums vec4
#define Quad vec4
#define Partial float
Quad quadOf(ivec4 stored, int zeroPoint) { return intBitsToFloat(stored); }
void accumulate(inout float sum, Quad a, Quad b) { sum = sum + a.x * b.x + a.y * b.y + a.z * b.z + a.w * b.w; }
#endif

#ifdef PACKED
shared Quad tile[tileQuads * pitch];
shared Sums sliceSums[sumCount];
#else
shared Quad tile[tileQuads * pitch > sumCount ? tileQuads * pitch : sumCount];
#define sliceSums tile
#endif

int layer, firstRow, firstColumn;
ivec3 base;

#ifdef PACKED
#define Fetched int
#define PADDING(X) (args.zero##X & 255) * kOnes
#define FETCH_FOUR(X, into, at) into = word##X(at >> 2)
#define FETCH_ONE(X, into, j, at) into = bitfieldInsert(into, load##X(at), 8 * j, 8)
#define QUAD_OF(X, fetched) (type##X == kUnsignedByte ? fetched ^ (128 * kOnes) : fetched)
#else
#define Fetched ivec4
#define PADDING(X) ivec4(args.zero##X)
#define FETCH_FOUR(X, into, at) into = values##X(at)
#define FETCH_ONE(X, into, j, at) into[j] = load##X(at)
#define QUAD_OF(X, fetched) quadOf(fetched, args.zero##X)
ivec4 valuesA(int at) { return load4A(at); }
ivec4 valuesB(int at) { return scalesB ? scaled(load4B(at), at) : load4B(at); }
#endif
Fetched fetchedA[loadsA], fetchedB[loadsB];

// Negative for padding.
int addressA(int row, int k) {
  if (row >= rows || k >= inner) return -1;
  if (pointwise) return base.x + row * rowStrideA + k * depthStrideA;
  const int channel = digit(k, depth);
  // A phase with fewer taps than the others has zeros for the rest, which would turn an infinity into a NaN.
  if (transposed && (layer / phasesAcross + k / windowWidth * phasesDown >= filterHeight ||
                     layer % phasesAcross + k % windowWidth * phasesAcross >= filterWidth)) return -1;
  const int pixel = pixelAt(gridPlace(row), k);
  return pixel < 0 ? -1 : base.x + pixel * rowStrideA + channel * depthStrideA;
}

int addressB(int column, int k) {
  return column < columns && k < inner ? base.y + column * columnStrideB + k * depthStrideB : -1;
}

// Row or column, and quad. Neighbouring invocations read neighbouring memory.
ivec2 slotOf(int load, int lines, int depthStride) {
  int slot = localIndex() + load * groupSize;
  const int fast = digit(slot, depthStride == 1 ? tileQuads : lines);
  return depthStride == 1 ? ivec2(slot, fast) : ivec2(fast, slot);
}

bool exists(int load, int lines) { return (load + 1) * groupSize <= lines * tileQuads || localIndex() < lines * tileQuads; }

#define FETCH(X, lines, firstLine) \
  [[unroll]] for (int load = 0; load < loads##X; ++load) { \
    const ivec2 slot = slotOf(load, lines, depthStride##X); \
    fetched##X[load] = PADDING(X); \
    [[unroll]] for (int j = 0; j < (quadsIn##X ? 1 : 4); ++j) { \
      const int at = exists(load, lines) ? address##X(firstLine + slot.x, firstK + 4 * slot.y + j) : -1; \
      if (at >= 0 && quadsIn##X) FETCH_FOUR(X, fetched##X[load], at); \
      if (at >= 0 && !quadsIn##X) FETCH_ONE(X, fetched##X[load], j, at); \
    } \
  }

void fetch(int firstK) {
  FETCH(A, tileRows, firstRow)
  FETCH(B, tileColumns, firstColumn)
}

void share() {
  [[unroll]] for (int load = 0; load < loadsA; ++load) {
    const ivec2 slot = slotOf(load, tileRows, depthStrideA);
    if (exists(load, tileRows)) tile[slot.y * pitch + slot.x] = QUAD_OF(A, fetchedA[load]);
  }
  [[unroll]] for (int load = 0; load < loadsB; ++load) {
    const ivec2 slot = slotOf(load, tileColumns, depthStrideB);
    const int place = tileRows + (slot.x & 3) * across + (slot.x >> 2);
    if (exists(load, tileColumns)) tile[slot.y * pitch + place] = QUAD_OF(B, fetchedB[load]);
  }
}

void finish(int lane, int threadRow, Sums sums, Sums upperHalves) {
  const int column = firstColumn + 4 * digit(lane, across);
  int row = firstRow + lane + threadRow * down;
  if (row >= rows || column >= columns) return;
  if (transposed) {
    const ivec3 place = gridPlace(row);
    const int x = place.x * phasesAcross + layer % phasesAcross - cropLeft;
    const int y = place.y * phasesDown + layer / phasesAcross - cropTop;
    if (uint(x) >= uint(outputWidth) || uint(y) >= uint(outputHeight)) return;
    row = (place.z * outputHeight + y) * outputWidth + x;
  }
  const int first = base.z + row * rowStrideOut + column;
  ivec4 results;
  [[unroll]] for (int j = 0; j < 4; ++j) {
    const int step = min(j, columns - 1 - column);
#ifdef WIDE
    results[j] = finishWideChannel(sums[j], upperHalves[j], layer * layerChannels + column + step);
#else
    results[j] = finishChannel(sums[j], layer * layerChannels + column + step, hasBias);
#endif
    if (addsResidual) {
      const float product = intBitsToFloat(rounded(results[j], roundsOut)), residual = intBitsToFloat(wordE(first + step));
      results[j] = floatBitsToInt(arithmetic(kAdd, product, residual, args.alpha, args.beta));
    }
  }
  store4(first, results, quadsInOut, columns - column);
}

void main() {
  layer = groupIndex();
  firstColumn = digit(layer, (columns + tileColumns - 1) / tileColumns) * tileColumns;
  firstRow = digit(layer, (rows + tileRows - 1) / tileRows) * tileRows;
  if (layer >= args.count) return;
  base = walk(layer);

  int slice = localIndex();
  const int lane = digit(slice, lanes);
  Sums sums[sumsPerThread];
  Partial partials[threadRows * 4];
  [[unroll]] for (int i = 0; i < threadRows * 4; ++i) partials[i] = Partial(0);
#ifdef PACKED
  int rowSums[threadRows], columnSums[4] = {0, 0, 0, 0};
  [[unroll]] for (int i = 0; i < threadRows; ++i) rowSums[i] = 0;
#endif

  fetch(0);
  [[dont_unroll]] for (int k = 0; k < inner; k += 4 * tileQuads) {
    share();
    barrier();
    if (inner > 4 * tileQuads) fetch(k + 4 * tileQuads);
    for (int quad = 0; quad < tileQuads / slices; ++quad) {
      const int first = (quad * slices + slice) * pitch;
      Quad weights[4];
      [[unroll]] for (int j = 0; j < 4; ++j) weights[j] = tile[first + tileRows + j * across + lane % across];
      [[unroll]] for (int i = 0; i < threadRows; ++i) {
        const Quad inputs = tile[first + i * down + lane / across];
        [[unroll]] for (int j = 0; j < 4; ++j) accumulate(partials[4 * i + j], inputs, weights[j]);
#ifdef PACKED
        if (centresB) rowSums[i] += packedDot(inputs, kOnes, 0) - 4 * signedZero(args.zeroA, typeA);
#endif
      }
#ifdef PACKED
      [[unroll]] for (int j = 0; j < 4; ++j) accumulate(columnSums[j], weights[j], kOnes);
#endif
    }
    barrier();
  }
  [[unroll]] for (int i = 0; i < threadRows * 4; ++i) {
#if defined(PACKED)
    sums[i / 4][i % 4] = partials[i] - signedZero(args.zeroA, typeA) * columnSums[i % 4] -
                         signedZero(args.zeroB, typeB) * rowSums[i / 4];
#elif defined(WIDE)
    sums[i / 4][i % 4] = partials[i].x;
    sums[threadRows + i / 4][i % 4] = partials[i].y;
#else
    sums[i / 4][i % 4] = partials[i];
#endif
  }

  if (slices == 1) {
    [[unroll]] for (int i = 0; i < threadRows; ++i) finish(lane, i, sums[i], sums[sumsPerThread - threadRows + i]);
    return;
  }
  [[unroll]] for (int i = 0; i < sumsPerThread; ++i) sliceSums[(slice * sumsPerThread + i) * lanes + lane] = sums[i];
  barrier();
  for (int at = localIndex(); at < lanes * threadRows; at += groupSize) {
    Sums total = Sums(0), upperHalves = Sums(0);
    for (int s = 0; s < slices; ++s) {
      total += sliceSums[s * sumsPerThread * lanes + at];
      if (planes == 2) upperHalves += sliceSums[(s * sumsPerThread + threadRows) * lanes + at];
    }
    finish(at % lanes, at / lanes, total, upperHalves);
  }
}
