#version 450
// Bilinear resizing. B has the two source positions and the weight of the second for each row, then for each column.
#include "common.glsl"

FIXED(height);
FIXED(width);
FIXED(channels);
FIXED(outputHeight);
FIXED(outputWidth);

int interpolate(int index) {
  const int channel = digit(index, channels);
  const ivec4 column = quadB(outputHeight + digit(index, outputWidth));
  const ivec4 row = quadB(digit(index, outputHeight));
  const ivec4 at = ((index * height + row.xyxy) * width + column.xxyy) * channels + channel;
  const ivec4 corners = ivec4(loadA(at.x), loadA(at.y), loadA(at.z), loadA(at.w));
  if (typeA == kSignedByte) {
    const ivec4 terms = corners * ivec2(1024 - row.z, row.z).xyxy * ivec2(1024 - column.z, column.z).xxyy;
    return roundedQuotient(terms.x + terms.y + terms.z + terms.w, 1024 * 1024);
  }
  // uint8 is computed in floats too, so the order of the operations decides its bits.
  const float down = intBitsToFloat(row.z), across = intBitsToFloat(column.z);
  precise vec4 terms = (typeA == kWord ? intBitsToFloat(corners) : vec4(corners)) * vec2(1 - down, down).xyxy *
                       vec2(1 - across, across).xxyy;
  precise float sum = terms.x + terms.y + terms.z + terms.w;
  precise float raised = sum + 0.5;
  return typeA == kWord ? floatBitsToInt(sum) : int(raised);
}

void main() {
  const int first = 4 * globalIndex();
  if (first >= args.count) return;
  ivec4 results;
  [[unroll]] for (int j = 0; j < 4; ++j) results[j] = interpolate(min(first + j, args.count - 1));
  store4(first, results, first + 4 <= args.count, args.count - first);
}
