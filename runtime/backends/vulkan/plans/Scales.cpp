// The tables that scales.glsl reads.
#include "core/ops/shapes/Axes.h"
#include "core/tensor/TensorValues.h"
#include "runtime/backends/vulkan/plans/Planner.h"

namespace passlens::runtime::vulkan {
namespace {

Bytes scaleTable(const TensorRef& weights, Integer runs, bool withZeroPoints) {
  const BlockScales* const blocks = weights.blocks.get();
  const auto valueOf = [](const Tensor& values, Integer i) {
    return static_cast<float>(storedValue(values.type, values.data.data(), i));
  };
  std::vector<float> table;
  for (Integer run = 0; run < runs; ++run) {
    table.push_back(blocks ? valueOf(blocks->scales, run) : weights.scale(run));
    if (withZeroPoints)
      table.push_back(blocks ? valueOf(*blocks->zeroPoints, run) : static_cast<float>(weights.zeroPoint(run)));
  }
  return Bytes::copyOf(table);
}

}  // namespace

std::optional<Integer> scaleRunOf(const TensorRef& weights) {
  if (const BlockScales* const blocks = weights.blocks.get()) {
    const Integer size = blocks->blockSize;
    const auto fits = [&](const Tensor& values) {
      return isNumeric(values.type) && size > 0 && values.count() * size == weights.count();
    };
    return fits(blocks->scales) && fits(blocks->zeroPoints.value_or(blocks->scales)) ? std::optional(size)
                                                                                     : std::nullopt;
  }
  if (!weights.isQuantized()) return std::nullopt;
  if (!weights.isPerChannel()) return weights.count();
  const auto [outer, extent, inner] =
      shapes::splitAt(weights.shape, shapes::resolveAxis(weights.quantization->axis, weights.rank()));
  return outer == 1 && std::ssize(weights.quantization->scales) == extent ? std::optional(inner) : std::nullopt;
}

void bindScales(Planner& planner, Dispatch& dispatch, const TensorRef& weights) {
  const Integer run = scaleRunOf(weights).value();
  const Integer runs = weights.count() / run;
  const bool withZeroPoints =
      weights.blocks ? weights.blocks->zeroPoints.has_value()
                     : std::ranges::any_of(weights.quantization->zeroPoints, [](Integer zero) { return zero != 0; });
  const Integer words = withZeroPoints ? 2 : 1;
  dispatch.set({{"scaleRun", run}, {"scaleWords", words}});
  dispatch.sources[D] =
      planner.pack({"scales", 4 * words * runs, {}, [=] { return scaleTable(weights, runs, withZeroPoints); }});
}

}  // namespace passlens::runtime::vulkan
