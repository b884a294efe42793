#include "runtime/agreement/ValueBlocks.h"

#include <algorithm>

#include "core/tensor/TensorValues.h"

namespace passlens::runtime {
namespace {

template <class Stored>
void widen(const Tensor& tensor, std::int64_t first, std::span<double> values) {
  const Stored* stored = tensor.as<Stored>().data() + first;
  const double scale = tensor.isQuantized() ? tensor.scale() : 1;
  const double zeroPoint = tensor.isQuantized() ? tensor.zeroPoint() : 0;
  for (std::size_t i = 0; i < values.size(); ++i) values[i] = (stored[i] - zeroPoint) * scale;
}

}  // namespace

bool holdsNumbers(const Tensor& tensor) {
  const std::optional<std::uint64_t> size = byteSize(tensor.type, tensor.count());
  return isNumeric(tensor.type) && size && *size <= tensor.data.size();
}

Tensor withoutComplexType(Tensor tensor) {
  if (tensor.type != ElementType::Complex64 && tensor.type != ElementType::Complex128) return tensor;
  tensor.type = tensor.type == ElementType::Complex64 ? ElementType::Float32 : ElementType::Float64;
  tensor.shape.push_back(2);
  return tensor;
}

std::span<const double> readBlock(const Tensor& tensor, std::int64_t first, ValueBlock& block) {
  const std::span<double> values = std::span(block).first(std::min(kBlockSize, tensor.count() - first));
  if (tensor.type == ElementType::Float32) {
    widen<float>(tensor, first, values);
  } else if (tensor.type == ElementType::Int8 && !tensor.isPerChannel()) {
    widen<std::int8_t>(tensor, first, values);
  } else if (tensor.type == ElementType::UInt8 && !tensor.isPerChannel()) {
    widen<std::uint8_t>(tensor, first, values);
  } else if (tensor.type == ElementType::Int16 && !tensor.isPerChannel()) {
    widen<std::int16_t>(tensor, first, values);
  } else {
    const ElementReader elements(tensor);
    for (std::size_t i = 0; i < values.size(); ++i) values[i] = elements[first + i];
  }
  return values;
}

}  // namespace passlens::runtime
