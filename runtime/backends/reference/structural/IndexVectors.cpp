#include "runtime/backends/reference/structural/IndexVectors.h"

#include <algorithm>

#include "core/ops/shapes/Indexing.h"
#include "runtime/backends/reference/structural/Cells.h"

namespace passlens::runtime::reference::structural {

std::vector<std::int64_t> sliceStarts(const TensorRef& indices, std::int64_t count, const Shape& shape) {
  const std::vector<std::int64_t> values = indices.integers();
  const std::vector<std::int64_t> strides = denseStrides(shape);
  std::vector<std::int64_t> starts(count);
  auto value = values.begin();
  for (std::int64_t& start : starts) {
    for (std::size_t axis = 0; axis < values.size() / count; ++axis) {
      start += checkedIndex(*value++, shape[axis]) * strides[axis];
    }
  }
  return starts;
}

void forEachWindowElement(const OpCall& call, const std::function<void(std::int64_t, std::int64_t)>& visit) {
  const shapes::IndexedWindows windows = shapes::indexedWindowsOf(call);
  if (elementCount(windows.stack) == 0) return;
  const Shape& shape = call.input(0).shape;
  const std::vector<std::int64_t> indices = call.input(1).integers();
  std::vector<std::int64_t> indexStrides = denseStrides(call.input(1).shape);
  indexStrides.push_back(0);
  const bool clamps = call.kind == OpKind::StablehloGather;

  std::vector<std::int64_t> index(windows.stack.size());
  std::vector<std::int64_t> start(shape.size());
  std::int64_t stackElement = 0;
  do {
    std::int64_t entry = 0;
    for (std::size_t axis = 0; axis < index.size(); ++axis) {
      if (windows.indexAxes[axis] >= 0) entry += index[axis] * indexStrides[windows.indexAxes[axis]];
    }
    for (const int axis : windows.startAxes) {
      start[axis] = clamps ? std::clamp<std::int64_t>(indices[entry], 0, shape[axis] - windows.window[axis])
                           : std::clamp(indices[entry], -shape[axis], shape[axis]);
      entry += indexStrides[windows.vectorAxis];
    }
    std::int64_t element = 0;
    bool inside = true;
    for (std::size_t axis = 0; inside && axis < shape.size(); ++axis) {
      const std::int64_t position = start[axis] + (windows.stackAxes[axis] >= 0 ? index[windows.stackAxes[axis]] : 0);
      inside = position >= 0 && position < shape[axis];
      element = element * shape[axis] + position;
    }
    if (inside) visit(stackElement, element);
    ++stackElement;
  } while (nextIndex(index, windows.stack));
}

}  // namespace passlens::runtime::reference::structural
