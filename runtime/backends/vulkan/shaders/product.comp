#version 450
// Convolutions and matrix products, as the product of [rows, inner] inputs in A and [columns, inner] weights in B.
//
// A workgroup makes one tile of the result. At each step it gathers a few quads of the inner axis, straight from the
// image, into shared memory, while the loads for the next step are already under way. An invocation sums threadRows by
// 4 results in registers. Where there are too few tiles to fill the device, tiles are small and the invocations form
// slices that split the inner axis between them, which needs no second dispatch.
#ifdef HALF
#extension GL_EXT_shader_explicit_arithmetic_types_float16 : require
#endif
#include "common.glsl"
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
const int sumCount = slices > 1 ? groupSize * threadRows : 1;

#if defined(QUANTIZED)
#define Sums ivec4
#define Quad ivec4
#define Partial int
Quad quadOf(ivec4 stored, int zeroPoint) { return stored - zeroPoint; }
void accumulate(inout int sum, Quad a, Quad b) { sum += a.x * b.x + a.y * b.y + a.z * b.z + a.w * b.w; }
#elif defined(HALF)
#define Sums vec4
#define Quad f16vec4
#define Partial f16vec2
Quad quadOf(ivec4 stored, int zeroPoint) { return Quad(intBitsToFloat(stored)); }
void accumulate(inout f16vec2 sum, Quad a, Quad b) { sum = fma(a.zw, b.zw, fma(a.xy, b.xy, sum)); }
#else
#define Sums vec4
#define Quad vec4
#define Partial float
Quad quadOf(ivec4 stored, int zeroPoint) { return intBitsToFloat(stored); }
void accumulate(inout float sum, Quad a, Quad b) { sum = sum + a.x * b.x + a.y * b.y + a.z * b.z + a.w * b.w; }
#endif

#ifdef HALF
shared Quad tile[tileQuads * pitch];
shared Sums sliceSums[sumCount];
#else
shared Quad tile[tileQuads * pitch > sumCount ? tileQuads * pitch : sumCount];
#define sliceSums tile
#endif

int layer, firstRow, firstColumn;
ivec3 base;
ivec4 fetchedA[loadsA], fetchedB[loadsB];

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
    fetched##X[load] = ivec4(args.zero##X); \
    [[unroll]] for (int j = 0; j < (quadsIn##X ? 1 : 4); ++j) { \
      const int at = exists(load, lines) ? address##X(firstLine + slot.x, firstK + 4 * slot.y + j) : -1; \
      if (at >= 0 && quadsIn##X) fetched##X[load] = load4##X(at); \
      if (at >= 0 && !quadsIn##X) fetched##X[load][j] = load##X(at); \
    } \
  }

void fetch(int firstK) {
  FETCH(A, tileRows, firstRow)
  FETCH(B, tileColumns, firstColumn)
}

void share() {
  [[unroll]] for (int load = 0; load < loadsA; ++load) {
    const ivec2 slot = slotOf(load, tileRows, depthStrideA);
    if (exists(load, tileRows)) tile[slot.y * pitch + slot.x] = quadOf(fetchedA[load], args.zeroA);
  }
  [[unroll]] for (int load = 0; load < loadsB; ++load) {
    const ivec2 slot = slotOf(load, tileColumns, depthStrideB);
    const int place = tileRows + (slot.x & 3) * across + (slot.x >> 2);
    if (exists(load, tileColumns)) tile[slot.y * pitch + place] = quadOf(fetchedB[load], args.zeroB);
  }
}

void finish(int lane, int threadRow, Sums sums) {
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
  ivec4 results;
  [[unroll]] for (int j = 0; j < 4; ++j) {
    results[j] = finishChannel(sums[j], layer * layerChannels + min(column + j, columns - 1), hasBias);
  }
  store4(base.z + row * rowStrideOut + column, results, quadsInOut, columns - column);
}

void main() {
  layer = groupIndex();
  firstColumn = digit(layer, (columns + tileColumns - 1) / tileColumns) * tileColumns;
  firstRow = digit(layer, (rows + tileRows - 1) / tileRows) * tileRows;
  if (layer >= args.count) return;
  base = walk(layer);

  int slice = localIndex();
  const int lane = digit(slice, lanes);
  Sums sums[threadRows];
  Partial partials[threadRows * 4];
  [[unroll]] for (int i = 0; i < threadRows; ++i) sums[i] = Sums(0);
  [[unroll]] for (int i = 0; i < threadRows * 4; ++i) partials[i] = Partial(0);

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
      }
    }
#ifdef HALF
    // Only one step's products are summed in 16 bits.
    [[unroll]] for (int i = 0; i < threadRows * 4; ++i) {
      sums[i / 4][i % 4] += float(partials[i].x) + float(partials[i].y);
      partials[i] = Partial(0);
    }
#endif
    barrier();
  }
#ifndef HALF
  [[unroll]] for (int i = 0; i < threadRows * 4; ++i) sums[i / 4][i % 4] = partials[i];
#endif

  if (slices == 1) {
    [[unroll]] for (int i = 0; i < threadRows; ++i) finish(lane, i, sums[i]);
    return;
  }
  [[unroll]] for (int i = 0; i < threadRows; ++i) sliceSums[(slice * threadRows + i) * lanes + lane] = sums[i];
  barrier();
  for (int at = localIndex(); at < lanes * threadRows; at += groupSize) {
    Sums total = Sums(0);
    for (int s = 0; s < slices; ++s) total += sliceSums[s * threadRows * lanes + at];
    finish(at % lanes, at / lanes, total);
  }
}
