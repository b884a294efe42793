#include "runtime/backends/reference/structural/Signature.h"

#include "core/tensor/TensorValues.h"

namespace passlens::runtime::reference::structural {
namespace {

bool fits(ElementType type, char letter) {
  switch (letter) {
    case 'n':
      return isNumeric(type) && type != ElementType::UInt64;
    case 'i':
      return isInteger(type);
    case 'j':
      return type == ElementType::Int32;
    case 'b':
      return type == ElementType::Bool;
    case 'f':
      return type == ElementType::Float32;
    case 'c':
      return type == ElementType::Complex64;
    case 's':
      return type == ElementType::String;
    case 'r':
      return type == ElementType::Resource || type == ElementType::Int32;
    default:
      return bitsOf(type) > 0 || type == ElementType::String;
  }
}

}  // namespace

bool hasTypes(const OpCall& call, std::string_view inputs, std::string_view outputs) {
  std::optional<ElementType> shared;
  const auto allFit = [&](const std::vector<TensorRef>& tensors, std::string_view letters) {
    for (std::size_t slot = 0; slot < tensors.size(); ++slot) {
      const TensorRef& tensor = tensors[slot];
      if (!tensor) continue;
      if (letters.empty() || tensor.sparsity) return false;
      const char letter = letters[std::min(slot, letters.size() - 1)];
      if (!fits(tensor.type, letter)) return false;
      if (letter != 'v' && letter != 'n') continue;
      if (shared.value_or(tensor.type) != tensor.type) return false;
      shared = tensor.type;
    }
    return true;
  };
  return allFit(call.inputs, inputs) && allFit(call.outputs, outputs);
}

}  // namespace passlens::runtime::reference::structural
