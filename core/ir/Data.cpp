#include "core/ir/Data.h"

#include <algorithm>

#include "core/support/Error.h"
#include "core/tensor/TensorValues.h"

namespace passlens {

bool isConstant(const Module& module, const View& view) {
  const Bag* bag = module.find(view.bag);
  return bag && bag->isConstant() && bag->encoding.empty() && view.isStatic();
}

std::optional<Tensor> constantValue(const Module& module, const View& view) try {
  if (!isConstant(module, view)) return std::nullopt;
  const Bag& bag = module[view.bag];
  if (view.type != bag.type || !view.layout.fits(view.shape, bag.size)) return std::nullopt;
  if (bag.sparsity) return densify(view, *bag.sparsity, bag.data.as<std::byte>());
  if (view.type == ElementType::String && std::ssize(unpackStrings(bag.data.as<std::byte>())) != view.count()) {
    return std::nullopt;
  }
  const Bytes stored = bag.data.slice(0, byteSize(bag.type, bag.size).value_or(bag.data.size()));
  const std::size_t width = bytesOf(view.type);
  if (width == 0) return Tensor{view, stored};
  if (const std::int64_t first = view.layout.contiguousOffset(view.shape); first >= 0) {
    return Tensor{view, stored.slice(first * width, view.count() * width)};
  }
  Buffer dense(view.count() * width);
  gather(view.layout, view.shape, width, stored.data(), dense.data());
  return Tensor{view, std::move(dense).freeze()};
} catch (const InvalidInput&) {
  return std::nullopt;  // The verifier says what is wrong with it.
}

std::uint64_t weightBytes(const Model& model) {
  std::vector<std::pair<const std::byte*, std::size_t>> ranges;
  for (const Module& module : model.modules()) {
    for (const BagId id : module.all<Bag>()) {
      if (const Bytes& data = module[id].data; !data.empty()) ranges.emplace_back(data.data(), data.size());
    }
  }
  std::sort(ranges.begin(), ranges.end());
  std::uint64_t total = 0;
  for (std::size_t i = 0; i < ranges.size(); ++i) {
    if (i + 1 == ranges.size() || ranges[i + 1].first != ranges[i].first) total += ranges[i].second;
  }
  return total;
}

std::span<const float> PlainWeightContext::weight(BagId bag) const {
  const Bag& found = (*module_)[bag];
  const bool plain =
      found.isConstant() && found.type == ElementType::Float32 && !found.sparsity && found.encoding.empty();
  return plain ? found.data.as<float>() : std::span<const float>();
}

float PlainWeightContext::at(const KernelObject& kernel, std::int64_t n, std::int64_t channel, std::int64_t row,
                             std::int64_t column) const {
  return weight(kernel.object->bag)[kernel.at(n, channel, row, column).value];
}

}  // namespace passlens
