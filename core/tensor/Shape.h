#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

namespace passlens {

using Shape = std::vector<std::int64_t>;

/// An extent or a size that is known only at run time.
constexpr std::int64_t kDynamic = -1;

/// kDynamic if an extent is negative or the product exceeds limits::kTensorElements.
std::int64_t elementCount(std::span<const std::int64_t> shape);

/// Row-major strides, in elements.
std::vector<std::int64_t> denseStrides(const Shape& shape);

/// "[1,?,3]".
std::string shapeText(std::span<const std::int64_t> shape);

}  // namespace passlens
