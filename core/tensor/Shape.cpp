#include "core/tensor/Shape.h"

#include "core/support/Limits.h"
#include "core/support/Text.h"

namespace passlens {

std::int64_t elementCount(std::span<const std::int64_t> shape) {
  // Zeros are left out of the product, so that the other extents of an empty tensor obey the limit too.
  std::int64_t product = 1;
  bool empty = false;
  for (const std::int64_t extent : shape) {
    if (extent == 0) {
      empty = true;
    } else if (extent < 0 || __builtin_mul_overflow(product, extent, &product) || product > limits::kTensorElements) {
      return kDynamic;
    }
  }
  return empty ? 0 : product;
}

std::vector<std::int64_t> denseStrides(const Shape& shape) {
  std::vector<std::int64_t> strides(shape.size(), 1);
  for (std::size_t axis = shape.size(); axis-- > 1;) strides[axis - 1] = strides[axis] * shape[axis];
  return strides;
}

std::string shapeText(std::span<const std::int64_t> shape) {
  return "[" + join(shape, ",", [](std::int64_t n) { return n == kDynamic ? "?" : std::to_string(n); }) + "]";
}

}  // namespace passlens
