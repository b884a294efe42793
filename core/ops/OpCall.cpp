#include "core/ops/OpCall.h"

#include "core/ops/OperatorTable.h"
#include "core/support/Error.h"
#include "core/support/Text.h"
#include "core/tensor/TensorValues.h"

namespace passlens {
namespace {

const TensorRef& slotOf(const std::vector<TensorRef>& tensors, std::size_t slot) {
  static const TensorRef kAbsent;
  return slot < tensors.size() ? tensors[slot] : kAbsent;
}

}  // namespace

TensorRef TensorRef::constantOf(const Tensor& tensor) {
  return {tensor, true, true,       true, {const_cast<std::byte*>(tensor.data.data()), tensor.data.size()},
          {},     {},   tensor.data};
}

std::int64_t TensorRef::dim(int axis) const {
  require(axis >= -rank() && axis < rank(), "a tensor of rank {} has no axis {}", rank(), axis);
  return shape[axis < 0 ? axis + rank() : axis];
}

std::vector<std::int64_t> TensorRef::integers() const {
  require(isInteger(type), "an operand that must hold integers has type {}", nameOf(type));
  require(hasBytes && !sparsity, "the values of an operand are not known");
  std::vector<std::int64_t> values(count());
  for (std::size_t i = 0; i < values.size(); ++i) values[i] = storedInteger(type, bytes.data(), i);
  return values;
}

Tensor TensorRef::toTensor() const {
  if (sparsity) return densify(*this, *sparsity, bytes);
  return {*this, constant && owner.data() == bytes.data() ? owner : Bytes::copyOf(bytes)};
}

const TensorRef& OpCall::input(std::size_t slot) const { return slotOf(inputs, slot); }

const TensorRef& OpCall::output(std::size_t slot) const { return slotOf(outputs, slot); }

std::string signatureText(const OpCall& call) {
  const auto typeOf = [](const TensorRef& tensor) { return tensor ? nameOf(tensor.type) : "_"; };
  return fmt::format("{}({}) -> {}", nameOf(call.kind), join(call.inputs, ", ", typeOf),
                     join(call.outputs, ", ", typeOf));
}

}  // namespace passlens
