#include "runtime/phases/Float16Fallback.h"

#include <algorithm>

#include "core/tensor/TensorValues.h"

namespace passlens::runtime {

bool fellBackFromDevice(const Instr& instr) {
  // Scheduling lists each refusal after the name of its back end.
  const std::string_view reason = instr.fallbackReason;
  const std::optional<BackendId> refuser = backendNamed(reason.substr(0, reason.find(':')));
  return instr.backend && usesHostMemory(*instr.backend) && refuser && !usesHostMemory(*refuser);
}

void roundToFloat16(const TensorRef& tensor) {
  if (tensor.type != ElementType::Float32) return;
  std::array<std::byte, 2> half{};
  for (float& value : std::span(tensor.data<float>(), tensor.bytes.size() / sizeof(float))) {
    storeValue(ElementType::Float16, half.data(), 0, value);
    value = static_cast<float>(storedValue(ElementType::Float16, half.data(), 0));
  }
}

TensorRef roundedCopyOf(const TensorRef& tensor) {
  TensorRef copy = tensor;
  if (tensor.type != ElementType::Float32) return copy;
  Buffer memory(tensor.bytes.size());
  std::ranges::copy(tensor.bytes, memory.data());
  copy.bytes = memory.as();
  copy.owner = std::move(memory).freeze();
  roundToFloat16(copy);
  return copy;
}

}  // namespace passlens::runtime
