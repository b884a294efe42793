// Hybrid operators that have no integer microkernel. Rounding the input to its 8-bit steps and expanding the weights
// leaves a float operator with the same results.
#include "runtime/backends/cpu/Quantized.h"
#include "runtime/backends/cpu/Routine.h"
#include "runtime/backends/reference/numeric/Elements.h"

namespace passlens::runtime::cpu {

std::optional<Routine> tuneAsFloats(const OpCall& call, Machine machine, std::size_t inputSlot, Tuner& tune) {
  const TensorRef& weights = call.input(1);
  if (!weights.constant) return std::nullopt;
  OpCall expanded = call;
  expanded.inputs[1] = TensorRef::constantOf(
      {TensorSpec{ElementType::Float32, weights.shape}, Bytes::copyOf(reference::numeric::readReals(weights))});
  const std::optional<Routine> inner = tune(expanded, machine);
  if (!inner) return std::nullopt;

  const std::int64_t images = call.input(inputSlot).dim(0);
  const std::int64_t length = call.input(inputSlot).count() / images;
  const auto coarseAt = static_cast<std::int64_t>(inner->scratchBytes);
  const std::int64_t storedAt = coarseAt + scratchPart(4 * images * length);
  auto run = [=, floats = expanded.input(1),
              inputs = std::vector<std::byte*>(call.inputs.size())](const Memory& memory) mutable {
    std::byte* stored = memory.scratch + storedAt;
    auto* coarse = reinterpret_cast<float*>(memory.scratch + coarseAt);
    for (std::int64_t first = 0; first < images * length; first += length) {
      const RowScale image = quantizeRow(
          machine.simd, {memory.input<float>(inputSlot) + first, static_cast<std::size_t>(length)}, true, stored);
      machine.simd.dequantize(stored, length, image.scale, {128, image.zeroPoint}, coarse + first);
    }
    std::ranges::copy(memory.inputs, inputs.begin());
    inputs[1] = addressOf(floats);
    inputs[inputSlot] = memory.scratch + coarseAt;
    inner->run({inputs, memory.output, memory.scratch, memory.stop});
  };
  return Routine{"hybrid " + inner->description, std::move(run),
                 static_cast<std::size_t>(storedAt + scratchPart(length))};
}

}  // namespace passlens::runtime::cpu
