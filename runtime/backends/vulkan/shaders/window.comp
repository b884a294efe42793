#version 450
// Depthwise convolutions and pools. An invocation makes four channels of one pixel.
#include "common.glsl"
#include "sweep.glsl"

FIXED(epilogue);      // kWeighted for a convolution, kFolded for a maximum and kPosition for its tap.
FIXED(channels);    // Of the result.
FIXED(multiplier);  // Result channels for each of the input's.
FIXED(leastDivisor);
FLAG(hasBias);
FLAG(sumsIn64Bits);

const bool inQuads = channels % 4 == 0;
const bool quantized = typeA != kWord;
bool seeksMaximum() { return epilogue == kFolded || epilogue == kPosition; }

void main() {
  int position = globalIndex();
  if (position >= args.count) return;
  const int first = 4 * digit(position, (channels + 3) / 4);
  const ivec4 channel = inQuads ? first + ivec4(0, 1, 2, 3) : min(first + ivec4(0, 1, 2, 3), channels - 1);
  const ivec3 place = gridPlace(position);

  ivec4 integers = ivec4(seeksMaximum() ? args.least : 0);
  vec4 floats = intBitsToFloat(integers);
  ivec4 upperHalves = ivec4(0);
  vec4 taps = vec4(0);
  int inside = 0;
  for (int tap = 0; tap < windowHeight * windowWidth; ++tap) {
    // A tap in the padding reads pixel 0 and ignores the value. Without branches, the GPU can overlap all the loads.
    const int pixel = pixelAt(place, tap);
    const int start = max(pixel, 0) * (channels / multiplier);
    const ivec4 from = start + channel / multiplier;
    ivec4 x = inQuads && multiplier == 1 ? load4A(start + first)
                                         : ivec4(loadA(from.x), loadA(from.y), loadA(from.z), loadA(from.w));
    x = pixel >= 0 ? x : ivec4(seeksMaximum() ? args.least : epilogue == kWeighted ? args.zeroA : 0);
    inside += int(pixel >= 0);
    const vec4 real = intBitsToFloat(x);

    if (epilogue == kWeighted) {
      const ivec4 at = tap * channels + channel;
      const ivec4 w = inQuads ? load4B(at.x) : ivec4(loadB(at.x), loadB(at.y), loadB(at.z), loadB(at.w));
      const ivec4 terms = (x - args.zeroA) * (w - args.zeroB);
      integers += terms;
      upperHalves += terms >> 16;
      floats += real * intBitsToFloat(w);
    } else if (seeksMaximum()) {
      integers = max(integers, x);
      bvec4 wins;
      [[unroll]] for (int j = 0; j < 4; ++j) wins[j] = isLess(floats[j], real[j]);
      taps = mix(taps, vec4(tap), wins);
      floats = mix(floats, real, wins);
    } else {
      integers += x;
      floats += epilogue == kRootMeanSquare ? real * real : real;
    }
  }

  const int divisor = max(inside, leastDivisor);
  if (epilogue == kPosition) floats = taps + 0.1;  // MediaPipe stores the index as a float with this offset.
  ivec4 results;
  [[unroll]] for (int j = 0; j < 4; ++j) {
    if (epilogue == kWeighted) {
      results[j] = sumsIn64Bits ? finishWideChannel(integers[j], upperHalves[j], channel[j])
                   : quantized  ? finishChannel(integers[j], channel[j], hasBias)
                                : finishChannel(floats[j], channel[j], hasBias);
    } else if (quantized) {
      const int padded = integers[j] + (divisor - inside) * args.zeroA;
      results[j] = finishInteger(epilogue == kAverage ? roundedQuotient(padded, divisor) : integers[j]);
    } else {
      if (!seeksMaximum()) floats[j] = quotient(floats[j], divisor);
      results[j] = finishFloat(epilogue == kRootMeanSquare ? squareRoot(floats[j]) : floats[j]);
    }
  }
  store4(position * channels + first, results, inQuads, channels - first);
}
