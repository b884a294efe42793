#include "core/ops/shapes/OperandChecks.h"

#include "core/support/Limits.h"

namespace passlens::shapes {

void requireRank(const TensorSpec& tensor, int rank, std::string_view what) {
  require(tensor.rank() == rank, "the rank of {} is {}, not {}", what, tensor.rank(), rank);
}

void requireMinRank(const TensorSpec& tensor, int rank, std::string_view what) {
  require(tensor.rank() >= rank, "the rank of {} is {}, but must be at least {}", what, tensor.rank(), rank);
}

void requireCount(const TensorSpec& tensor, std::int64_t count, std::string_view what) {
  require(tensor.count() == count, "{} elements in {}, where {} are needed", tensor.count(), what, count);
}

void requireShape(const TensorSpec& tensor, const Shape& shape, std::string_view what) {
  if (tensor.shape != shape) invalid("the shape of {} is {}, not {}", what, shapeText(tensor.shape), shapeText(shape));
}

std::vector<std::int64_t> boundedValues(std::span<const std::int64_t> values, std::size_t count,
                                        std::string_view what) {
  require(values.size() == count, "{} values in {}, where {} are needed", values.size(), what, count);
  for (const std::int64_t value : values) {
    require(value >= -limits::kTensorElements && value <= limits::kTensorElements, "{} in {} is out of range", value,
            what);
  }
  return {values.begin(), values.end()};
}

std::vector<std::int64_t> boundedValues(const TensorRef& tensor, std::size_t count, std::string_view what) {
  return boundedValues(tensor.integers(), count, what);
}

Shape shapeValues(const TensorRef& tensor) {
  requireRank(tensor, 1, "the shape operand");
  Shape shape = boundedValues(tensor, tensor.count(), "the shape operand");
  if (elementCount(shape) == kDynamic) invalid("the shape {} is negative or too large", shapeText(shape));
  return shape;
}

std::int64_t times(std::int64_t a, std::int64_t b) {
  std::int64_t product = 0;
  require(!__builtin_mul_overflow(a, b, &product) && product >= -limits::kTensorElements &&
              product <= limits::kTensorElements,
          "an extent of {} times {} is too large", a, b);
  return product;
}

InferredShapes result(Shape shape) { return std::vector<Shape>{std::move(shape)}; }

}  // namespace passlens::shapes
