// Operators that order, find or count elements by their values.
#include <bit>
#include <cmath>
#include <numeric>
#include <unordered_map>

#include "core/ops/shapes/OperandChecks.h"
#include "core/tensor/TensorValues.h"
#include "runtime/backends/reference/structural/Cells.h"
#include "runtime/backends/reference/structural/Signature.h"
#include "runtime/backends/reference/structural/StructuralKernels.h"

namespace passlens::runtime::reference::structural {
namespace {

/// Integers that compare as the elements do. A NaN lies beyond the infinity of its sign.
std::vector<std::int64_t> orderKeys(const TensorRef& tensor) {
  std::vector<std::int64_t> keys(tensor.count());
  const bool real = isFloat(tensor.type);
  for (std::size_t i = 0; i < keys.size(); ++i) {
    if (real) {
      const double value = storedValue(tensor.type, tensor.bytes.data(), i);
      keys[i] = std::bit_cast<std::int64_t>(std::abs(value)) * (std::signbit(value) ? -1 : 1);
    } else {
      keys[i] = storedInteger(tensor.type, tensor.bytes.data(), i);
    }
  }
  return keys;
}

Tensor integerTensor(ElementType type, Shape shape, const std::vector<std::int64_t>& values) {
  Buffer data(*byteSize(type, std::ssize(values)));
  for (std::size_t i = 0; i < values.size(); ++i) storeInteger(type, data.data(), i, values[i]);
  return {{type, std::move(shape)}, std::move(data).freeze()};
}

void topK(const OpCall& call, CellAccess& cells) {
  const std::vector<std::int64_t> keys = orderKeys(call.input(0));
  const std::int64_t length = call.input(0).dim(-1);
  const std::int64_t k = call.output().dim(-1);
  const Cells input = cells.input(0);
  const Cells values = cells.output(0);
  const TensorRef& indices = call.output(1);

  std::vector<std::int64_t> order(length);
  std::int64_t written = 0;
  for (std::int64_t row = 0; row < std::ssize(keys); row += length) {
    std::iota(order.begin(), order.end(), row);
    std::partial_sort(order.begin(), order.begin() + k, order.end(),
                      [&](std::int64_t a, std::int64_t b) { return keys[a] != keys[b] ? keys[a] > keys[b] : a < b; });
    for (const std::int64_t element : std::span(order).first(k)) {
      (values + written).copyFrom(input + element);
      storeInteger(indices.type, indices.bytes.data(), written++, element - row);
    }
  }
}

bool takesWholeNumbers(const OpCall& call) { return hasTypes(call, "n", "ni") && bytesOf(call.input(0).type) > 0; }

void unique(const OpCall& call, RunContext& context) {
  const TensorRef& input = call.input(0);
  shapes::requireRank(input, 1, "the input");
  const std::size_t width = bytesOf(input.type);
  std::unordered_map<std::int64_t, std::int64_t> seen;
  std::vector<std::byte> values;
  std::vector<std::int64_t> indices;
  for (const std::int64_t key : orderKeys(input)) {
    const auto [entry, isNew] = seen.try_emplace(key, std::ssize(seen));
    const std::span element = input.bytes.subspan(indices.size() * width, width);
    if (isNew) values.insert(values.end(), element.begin(), element.end());
    indices.push_back(entry->second);
  }
  context.setOutput(0, {TensorSpec{input.type, {std::ssize(seen)}, call.output().quantization}, Bytes::copyOf(values)});
  context.setOutput(1, integerTensor(call.output(1).type, input.shape, indices));
}

void where(const OpCall& call, RunContext& context) {
  const TensorRef& condition = call.input(0);
  std::vector<std::int64_t> coordinates;
  std::int64_t found = 0;
  Shape index(condition.rank());
  for (const std::int64_t key : orderKeys(condition)) {
    if (key != 0) {
      coordinates.insert(coordinates.end(), index.begin(), index.end());
      ++found;
    }
    nextIndex(index, condition.shape);
  }
  context.setOutput(0, integerTensor(call.output().type, {found, condition.rank()}, coordinates));
}

void bucketize(const OpCall& call, RunContext& /*context*/) {
  const TensorRef& input = call.input(0);
  const std::span<const float> boundaries = call.attributes.reals("boundaries");
  for (std::int64_t i = 0, count = input.count(); i < count; ++i) {
    double value = storedValue(input.type, input.bytes.data(), i);
    // LiteRT compares an integer with a boundary as two floats.
    if (isInteger(input.type)) value = static_cast<float>(value);
    call.output().data<std::int32_t>()[i] =
        std::upper_bound(boundaries.begin(), boundaries.end(), value) - boundaries.begin();
  }
}

}  // namespace

void addSearching(KernelTable& table) {
  table.add(OpKind::TopKV2, takes<"ni", "ni">, onCells<topK>);
  table.add(OpKind::Unique, takesWholeNumbers, unique);
  table.add(OpKind::Where, takes<"n", "i">, where);
  table.add(OpKind::Bucketize, takes<"n", "j">, bucketize);
}

}  // namespace passlens::runtime::reference::structural
