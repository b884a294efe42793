#version 450
// A fused group of float arithmetic and up to two sums along rows, such as a layer norm. The constants spell out its
// steps, so the driver compiles straight code. Values between the steps stay in registers, and each pass over a row
// computes them anew. The bits are those of `map` and `reduce`.
#include "common.glsl"
#include "arithmetic.glsl"
#include "fold.glsl"

FIXED(steps);
FIXED(folds);
FIXED(firstFold);  // The steps that fold.
FIXED(secondFold);
FIXED(spanA);  // kPerElement, kPerRow, kPerColumn or kForAll.
FIXED(spanB);
FIXED(spanC);
FIXED(spanD);
FIXED(spanE);
FIXED(spanOut);

#define EACH_STEP(DO) DO(0) DO(1) DO(2) DO(3) DO(4) DO(5) DO(6) DO(7) DO(8) DO(9) DO(10) DO(11) DO(12) DO(13) DO(14) DO(15)
#define DECLARE(n) \
  CONSTANT(300 + n, function##n); CONSTANT(320 + n, left##n); CONSTANT(340 + n, right##n); \
  CONSTANT(360 + n, scalar##n); CONSTANT(380 + n, least##n); CONSTANT(400 + n, most##n);
EACH_STEP(DECLARE)

float values[kFirstResult + kChainSteps];
float firstSum = 0, secondSum = 0;

int offsetOf(int span, int row, int column) {
  return span == kPerElement ? row * extent + column : span == kPerRow ? row : span == kPerColumn ? column : 0;
}

float kept(float x) { return intBitsToFloat(rounded(floatBitsToInt(x), roundsOut)); }

// Runs the steps before `last`. Gives the operand of that step, or the result of the chain if there is none.
float evaluate(int last, int row, int column) {
#define READ(X, slot) values[slot] = intBitsToFloat(word##X(offsetOf(span##X, row, column)));
  READ(A, 0) READ(B, 1) READ(C, 2) READ(D, 3) READ(E, 4)
  float result = 0;
#define RUN(n) \
  if (n == last && n < steps) result = values[left##n]; \
  if (n < last) { \
    values[kOwnScalar] = kept(intBitsToFloat(scalar##n)); \
    const float sum = n == firstFold ? firstSum : secondSum; \
    result = function##n >= kRowSum \
        ? sum : arithmetic(function##n, values[left##n], values[right##n], intBitsToFloat(least##n), intBitsToFloat(most##n)); \
    values[kFirstResult + n] = result = kept(result); \
  }
  EACH_STEP(RUN)
  return result;
}

float finishFold(int step, float sum) {
#define AVERAGE(n) || (n == step && function##n == kRowMean)
  return false EACH_STEP(AVERAGE) ? quotient(sum, extent) : sum;
}

void main() {
  if (folds == 0) {
    int row = globalIndex();
    const int column = digit(row, extent);
    if (globalIndex() < args.count) storeWord(globalIndex(), floatBitsToInt(evaluate(steps, row, column)));
    return;
  }
  const int row = lineToRead();
  FOLD_FLOATS(first, 0, kFloatSum, 0, evaluate(firstFold, row, i))
  firstSum = finishFold(firstFold, first);
  if (folds == 2) {
    FOLD_FLOATS(second, 1, kFloatSum, 0, evaluate(secondFold, row, i))
    secondSum = finishFold(secondFold, second);
  }
  if (lineIndex() >= args.count) return;
  FOR_EACH(i) {
    if (spanOut == kPerElement || i == 0) storeWord(offsetOf(spanOut, row, i), floatBitsToInt(evaluate(steps, row, i)));
  }
}
