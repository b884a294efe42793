// Integers of 64 bits, which not every device has, as pairs of words with the low one first.
uvec2 sum64(uvec2 a, uvec2 b) { return a + b + uvec2(0, a.x + b.x < a.x); }
uvec2 negated64(uvec2 x) { return sum64(~x, uvec2(1, 0)); }

// `bits` is from 0 to 63.
uvec2 shiftedLeft64(uvec2 x, int bits) {
  return bits >= 32 ? uvec2(0, x.x << (bits - 32)) : uvec2(x.x << bits, x.y << bits | x.x >> 1 >> (31 - bits));
}
