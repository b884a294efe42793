// What shape rules ask of their operands. Each throws InvalidInput, naming the operand as `what`.
#pragma once

#include "core/ops/OperatorTable.h"
#include "core/support/Error.h"

namespace passlens::shapes {

void requireRank(const TensorSpec& tensor, int rank, std::string_view what);
void requireMinRank(const TensorSpec& tensor, int rank, std::string_view what);
void requireCount(const TensorSpec& tensor, std::int64_t count, std::string_view what);
void requireShape(const TensorSpec& tensor, const Shape& shape, std::string_view what);

/// Refuses values too large to be an extent, so that a few of them can be added without overflow.
std::vector<std::int64_t> boundedValues(std::span<const std::int64_t> values, std::size_t count, std::string_view what);
std::vector<std::int64_t> boundedValues(const TensorRef& tensor, std::size_t count, std::string_view what);
inline std::int64_t boundedValue(const TensorRef& tensor, std::string_view what) {
  return boundedValues(tensor, 1, what)[0];
}

/// A shape given as the values of a tensor of rank 1.
Shape shapeValues(const TensorRef& tensor);

/// The product of two extents.
std::int64_t times(std::int64_t a, std::int64_t b);

/// The answer of a rule for one result. inferShapes() refuses negative extents and shapes beyond the limits.
InferredShapes result(Shape shape);

}  // namespace passlens::shapes
