// Turns tensors of indices into positions among the elements of another tensor.
#pragma once

#include <functional>

#include "core/ops/OpCall.h"

namespace passlens::runtime::reference::structural {

/// Where the slices start that `count` vectors of indices into the leading axes of `shape` pick.
/// Throws InvalidInput for an index out of range.
std::vector<std::int64_t> sliceStarts(const TensorRef& indices, std::int64_t count, const Shape& shape);

/// Calls visit(element of the stack, element of the operand) for a StablehloGather, which moves a window that sticks
/// out back inside, or a StablehloScatter, which skips what sticks out.
void forEachWindowElement(const OpCall& call, const std::function<void(std::int64_t, std::int64_t)>& visit);

}  // namespace passlens::runtime::reference::structural
