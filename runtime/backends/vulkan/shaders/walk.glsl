// Turns the index of an element into its offsets in three operands. There are up to six axes, the innermost first, each
// with a stride in every operand. The outermost needs no extent.
CONSTANT(10, rank);
#define AXIS(n) \
  CONSTANT(20 + n, extent##n); CONSTANT(30 + n, strideA##n); CONSTANT(40 + n, strideB##n); CONSTANT(50 + n, strideC##n)
AXIS(0); AXIS(1); AXIS(2); AXIS(3); AXIS(4); AXIS(5);

#define ALONG(n, visit) \
  if (n < rank) visit(n + 1 < rank ? digit(index, extent##n) : index, ivec3(strideA##n, strideB##n, strideC##n))
// Calls visit(coordinate, strides) for each axis. It takes the coordinates from `index`, which it overwrites.
#define FOR_EACH_AXIS(visit) \
  ALONG(0, visit); ALONG(1, visit); ALONG(2, visit); ALONG(3, visit); ALONG(4, visit); ALONG(5, visit)

// Where the operands have the element with this row-major index.
ivec3 walk(int index) {
  ivec3 at = ivec3(0);
#define ADVANCE(coordinate, strides) at += (coordinate) * strides
  FOR_EACH_AXIS(ADVANCE);
  return at;
}
