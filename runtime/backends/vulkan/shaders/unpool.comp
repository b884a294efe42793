#version 450
// MediaPipe's MaxUnpooling2D: each value in A goes to the tap of its window that B names. The window slides over the
// result, so an invocation looks for the last window that chose its element.
#include "common.glsl"
#include "sweep.glsl"

FIXED(channels);

void main() {
  int image = globalIndex();
  if (image >= args.count) return;
  const int channel = digit(image, channels);
  const int x = digit(image, width) + padLeft;
  const int y = digit(image, height) + padTop;
  const ivec2 stride = ivec2(strideAcross, strideDown);
  int value = 0;
  for (int tap = windowHeight * windowWidth - 1; tap >= 0; --tap) {
    const ivec2 origin = ivec2(x - tap % windowWidth, y - tap / windowWidth);
    const ivec2 place = max(origin, 0) / stride;
    if (place * stride != origin || place.x >= gridWidth || place.y >= gridHeight) continue;
    const int at = ((image * gridHeight + place.y) * gridWidth + place.x) * channels + channel;
    if (isEqual(trunc(intBitsToFloat(wordB(at))), tap)) value = wordA(at);
  }
  storeWord(globalIndex(), value);
}
