// Integer weights that stand for floats. Each run of them has a scale in D, which may be followed by a zero point.
CONSTANT(90, scaleRun);
CONSTANT(91, scaleWords);  // 2 with zero points.

// The bits of the floats for weights of the run that holds weight i.
ivec4 scaled(ivec4 stored, int i) {
  const int entry = int(uint(i) / uint(scaleRun)) * scaleWords;
  precise const vec4 real = (vec4(stored) - (scaleWords == 2 ? intBitsToFloat(wordD(entry + 1)) : 0)) * intBitsToFloat(wordD(entry));
  return floatBitsToInt(real);
}
