// DynamicUpdateSlice, which writes only its window if its result lies where its operand does, as a carried cache does.
#include <cstring>

#include "core/tensor/TensorValues.h"
#include "runtime/backends/cpu/Strides.h"

namespace passlens::runtime::cpu {

std::optional<Routine> tuneUpdateSlice(const OpCall& call, Machine machine) {
  const TensorRef& output = call.output();
  const TensorRef& update = call.input(1);
  const auto size = static_cast<std::int64_t>(bytesOf(output.type));
  // A constant has no slack for the copy to read into.
  if (size == 0 || size > 8 || update.constant || update.type != output.type || call.input(0).type != output.type ||
      update.rank() != output.rank() || call.input(2).count() != output.rank()) {
    return std::nullopt;
  }
  const std::vector<std::int64_t> strides = denseStrides(output.shape);
  Shape lastStarts = output.shape;
  for (int axis = 0; axis < output.rank(); ++axis) lastStarts[axis] -= update.shape[axis];
  if (std::ranges::any_of(lastStarts, [](std::int64_t start) { return start < 0; })) return std::nullopt;

  const StridedCopy window(update.shape, denseStrides(update.shape), strides, size);
  const auto run = [=, bytes = bytesIn(output), indexType = call.input(2).type](const Memory& memory) {
    if (memory.output != memory.input()) std::memcpy(memory.output, memory.input(), bytes);
    std::int64_t first = 0;
    for (std::int64_t axis = 0; axis < std::ssize(strides); ++axis) {
      first += strides[axis] *
               std::clamp<std::int64_t>(storedInteger(indexType, memory.input(2), axis), 0, lastStarts[axis]);
    }
    window(machine, memory.input(1), memory.output + first * size);
  };
  return Routine{"strided copy of a window", run};
}

}  // namespace passlens::runtime::cpu
