// Operators that only move elements.
#include <cstring>

#include "core/ops/shapes/Axes.h"
#include "core/ops/shapes/Sweeps.h"
#include "core/ops/shapes/Views.h"
#include "core/tensor/TensorValues.h"
#include "runtime/backends/cpu/Strides.h"

namespace passlens::runtime::cpu {
namespace {

/// Zero unless the elements stay as they are and have a size that StridedCopy takes.
std::size_t movedBytes(const OpCall& call) {
  const std::size_t size = bytesOf(call.output().type);
  const bool fixed = std::all_of(call.inputs.begin() + 1, call.inputs.end(),
                                 [](const TensorRef& operand) { return !operand || operand.constant; });
  return fixed && size <= 8 && call.input(0).type == call.output().type ? size : 0;
}

/// The intrinsic DepthConcat. It puts each pixel together from all inputs, so it passes over the result only once.
Routine depthConcat(const OpCall& call, Machine machine) {
  const std::int64_t pixels = call.output().count() / call.output().dim(-1);
  std::vector<std::int64_t> pixelBytes(call.inputs.size());
  std::ranges::transform(call.inputs, pixelBytes.begin(),
                         [&](const TensorRef& input) { return bytesIn(input) / pixels; });
  const std::int64_t joinedBytes = bytesIn(call.output()) / pixels;
  return {"DepthConcat", [=](const Memory& memory) {
            machine.pool.forRanges(
                pixels, static_cast<double>(joinedBytes) / 16, [&](std::int64_t first, std::int64_t end) {
                  std::byte* joined = memory.output + first * joinedBytes;
                  for (std::int64_t pixel = first; pixel < end; ++pixel) {
                    for (std::size_t slot = 0; slot < pixelBytes.size(); ++slot)
                      joined = std::copy_n(memory.input(slot) + pixel * pixelBytes[slot], pixelBytes[slot], joined);
                  }
                });
          }};
}

}  // namespace

std::optional<Routine> tuneReshape(const OpCall& call, Machine machine) {
  const std::size_t size = movedBytes(call);
  if (size == 0) return std::nullopt;
  return Routine{"copy", [=, bytes = call.output().count() * static_cast<std::int64_t>(size)](const Memory& memory) {
                   machine.pool.forRanges(bytes, 1.0 / 32, [&](std::int64_t begin, std::int64_t end) {
                     std::memcpy(memory.output + begin, memory.input() + begin, end - begin);
                   });
                 }};
}

std::optional<Routine> tuneConcatenation(const OpCall& call, Machine machine) {
  const TensorRef& output = call.output();
  const std::size_t size = bytesOf(output.type);
  const auto isStoredAlike = [&](const TensorRef& input) {
    return input && input.rank() == output.rank() && input.type == output.type && sameQuantization(input, output);
  };
  if (size == 0 || size > 8 || output.rank() == 0 || call.activation != Activation::None ||
      !std::ranges::all_of(call.inputs, isStoredAlike)) {
    return std::nullopt;
  }
  const int axis = shapes::resolveAxis(call.attributes.integer("axis"), output.rank());
  if (call.attributes.find("intrinsic") && axis + 1 == output.rank()) return depthConcat(call, machine);
  const std::vector<std::int64_t> strides = denseStrides(output.shape);
  std::vector<std::pair<StridedCopy, std::int64_t>> parts;
  std::int64_t first = 0;
  for (const TensorRef& input : call.inputs) {
    parts.emplace_back(StridedCopy(input.shape, denseStrides(input.shape), strides, size), first);
    first += input.shape[axis] * strides[axis];
  }
  return Routine{"strided copies", [=](const Memory& memory) {
                   for (std::size_t slot = 0; slot < parts.size(); ++slot) {
                     parts[slot].first(machine, memory.input(slot), memory.output + parts[slot].second * size);
                   }
                 }};
}

std::optional<Routine> tuneView(const OpCall& call, Machine machine) {
  const std::size_t size = movedBytes(call);
  if (size == 0) return std::nullopt;
  const shapes::View view = shapes::viewsOf(call).front();
  const StridedCopy copy(view.walk, view.layout.strides, denseStrides(view.walk), size);
  return Routine{"strided copy", [=, offset = view.layout.offset * size](const Memory& memory) {
                   copy(machine, memory.input() + offset, memory.output);
                 }};
}

std::optional<Routine> tunePad(const OpCall& call, Machine machine) {
  const std::size_t size = movedBytes(call);
  if (size == 0) return std::nullopt;
  const TensorRef& output = call.output();
  const Buffer value(size);
  if (const TensorRef& given = call.input(2)) {
    if (given.type != output.type) return std::nullopt;
    std::memcpy(value.data(), given.bytes.data(), size);
  } else if (output.isQuantized()) {
    storeInteger(output.type, value.data(), 0, output.zeroPoint());
  }

  // Axis by axis, the margins are cut off what remains of the output.
  const std::vector<shapes::AxisPadding> paddings = shapes::paddingsOf(call);
  const std::vector<std::int64_t> strides = denseStrides(output.shape);
  const std::vector<std::int64_t> repeating(strides.size(), 0);
  std::vector<std::pair<StridedCopy, std::int64_t>> margins;
  Shape remaining = output.shape;
  std::int64_t offset = 0;
  for (std::size_t axis = 0; axis < paddings.size(); ++axis) {
    if (paddings[axis].before < 0 || paddings[axis].after < 0) return std::nullopt;
    const auto addMargin = [&](std::int64_t first, std::int64_t extent) {
      remaining[axis] = extent;
      if (extent > 0)
        margins.emplace_back(StridedCopy(remaining, repeating, strides, size), offset + first * strides[axis]);
    };
    addMargin(0, paddings[axis].before);
    addMargin(output.shape[axis] - paddings[axis].after, paddings[axis].after);
    remaining[axis] = call.input(0).shape[axis];
    offset += paddings[axis].before * strides[axis];
  }
  const StridedCopy interior(remaining, denseStrides(remaining), strides, size);
  return Routine{"strided copy and margins", [=](const Memory& memory) {
                   interior(machine, memory.input(), memory.output + offset * size);
                   for (const auto& [fill, first] : margins) fill(machine, value.data(), memory.output + first * size);
                 }};
}

}  // namespace passlens::runtime::cpu
