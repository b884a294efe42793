#include "runtime/backends/cpu/PackableWeights.h"

#include "runtime/backends/cpu/Quantized.h"

namespace passlens::runtime::cpu {
namespace {

TensorRef widenedToBytes(const TensorRef& weights, Machine machine) {
  Buffer bytes(weights.count());
  if (!machine.isTrial) machine.simd.widenNibbles(weights.bytes.data(), weights.count(), bytes.data());
  return TensorRef::constantOf({{ElementType::Int8, weights.shape, weights.quantization}, std::move(bytes).freeze()});
}

/// Of a tensor that is one matrix.
TensorRef transposedMatrix(const TensorRef& weights, Machine machine) {
  const auto size = static_cast<std::int64_t>(bytesOf(weights.type));
  const std::int64_t rows = weights.dim(-2);
  const std::int64_t columns = weights.dim(-1);
  Buffer bytes(weights.count() * size);
  if (!machine.isTrial)
    machine.simd.transpose(size, {weights.bytes.data(), columns * size, bytes.data(), rows * size, rows, columns});
  auto quantization = std::make_shared<Quantization>(*weights.quantization);
  quantization->axis = 0;
  return TensorRef::constantOf({{weights.type, {columns, rows}, quantization}, std::move(bytes).freeze()});
}

}  // namespace

std::optional<OpCall> withPackableWeights(const OpCall& call, Machine machine) {
  using enum OpKind;
  const TensorRef& weights = call.input(1);
  const bool isProduct =
      std::ranges::count(std::array{BatchMatMul, Conv2D, DepthwiseConv2D, FullyConnected, TransposeConv}, call.kind) >
      0;
  if (!isProduct || !weights.constant || !weights.isQuantized() || weights.blocks) return std::nullopt;
  const bool widens = weights.type == ElementType::Int4 && std::ranges::count(weights.quantization->zeroPoints, 0) ==
                                                               std::ssize(weights.quantization->zeroPoints);
  const bool transposes = call.kind == BatchMatMul && !call.attributes.flag("adj_y") &&
                          (widens || isByte(weights) || isQuantizedWord(weights)) &&
                          weights.count() == weights.dim(-2) * weights.dim(-1) && hasScalesAlong(weights, -1);
  if (!widens && !transposes) return std::nullopt;

  OpCall packable = call;
  if (widens) packable.inputs[1] = widenedToBytes(weights, machine);
  if (transposes) {
    packable.inputs[1] = transposedMatrix(packable.input(1), machine);
    packable.attributes = call.attributes.with("adj_y", true);
  }
  return packable;
}

}  // namespace passlens::runtime::cpu
