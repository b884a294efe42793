// A window that slides over NHWC images.
CONSTANT(60, height);
CONSTANT(61, width);
CONSTANT(62, gridHeight);  // The window's positions.
CONSTANT(63, gridWidth);
CONSTANT(64, windowHeight);
CONSTANT(65, windowWidth);
CONSTANT(66, strideDown);
CONSTANT(67, strideAcross);
CONSTANT(68, dilationDown);
CONSTANT(69, dilationAcross);
CONSTANT(70, padTop);
CONSTANT(71, padLeft);

// Column, row and image.
ivec3 gridPlace(int position) {
  const int x = digit(position, gridWidth);
  const int y = digit(position, gridHeight);
  return ivec3(x, y, position);
}

// The pixel under one tap of the window at a place, counted through the whole batch; -1 in the padding.
int pixelAt(ivec3 place, int tap) {
  const int x = place.x * strideAcross - padLeft + digit(tap, windowWidth) * dilationAcross;
  const int y = place.y * strideDown - padTop + tap * dilationDown;
  return uint(x) < uint(width) && uint(y) < uint(height) ? (place.z * height + y) * width + x : -1;
}
