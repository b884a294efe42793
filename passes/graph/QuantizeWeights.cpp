// A float32 filter, matrix or table becomes an int8 one behind a Dequantize, with a scale for each output channel.
// The operators still compute in float32, so no calibration is needed.
#include <algorithm>
#include <cmath>

#include "core/ir/Queries.h"
#include "core/ops/shapes/Axes.h"
#include "passes/graph/NarrowWeights.h"

namespace passlens::passes {
namespace {

/// The axis of the output channels, if the operation takes the object as its weights.
std::optional<int> channelAxis(const Operation& reader, ObjectId object, int rank) {
  if (rank < 2 || reader.input(reader.kind == OpKind::Gather ? 0 : 1) != object) return std::nullopt;
  switch (reader.kind) {
    case OpKind::Conv2D:
    case OpKind::TransposeConv:
    case OpKind::Convolution2DTransposeBias:
    case OpKind::FullyConnected:
    case OpKind::EmbeddingLookup:
    case OpKind::Gather:
      return 0;
    case OpKind::DepthwiseConv2D:
    case OpKind::Conv3D:
      return rank - 1;
    case OpKind::BatchMatMul:
      return rank - 1 - reader.attributes.flag("adj_y");
    default:
      return std::nullopt;
  }
}

class QuantizeWeights final : public NarrowingPass {
public:
  QuantizeWeights()
      : NarrowingPass({"quantize-weights",
                       "Stores float32 filters, matrices and tables as int8, with a scale per channel.",
                       Exactness::Lossy}) {}

  std::optional<TensorSpec> narrowSpec(const Site<Bag>& site, ObjectId object, const Tensor& weights) const override {
    std::optional<int> axis;
    for (const EntityRef use : consumers(site.module, object)) {
      const std::optional<Operation> reader = matchOperation(site.module, parent(site.module, use));
      axis = reader ? channelAxis(*reader, object, weights.rank()) : std::nullopt;
      if (!axis) return std::nullopt;
    }
    const std::span<const float> values = weights.as<float>();
    if (!axis || values.empty()) return std::nullopt;
    if (!std::ranges::all_of(values, [](float value) { return std::isfinite(value); })) {
      site.decline("a value is not finite");
      return std::nullopt;
    }

    const shapes::AxisSplit split = shapes::splitAt(weights.shape, *axis);
    Quantization quantization{std::vector<float>(split.extent), Shape(split.extent), *axis};
    for (std::size_t i = 0; i < values.size(); ++i) {
      float& scale = quantization.scales[i / split.inner % split.extent];
      scale = std::max(scale, std::abs(values[i]) / INT8_MAX);
    }
    std::ranges::replace_if(quantization.scales, [](float scale) { return !std::isnormal(scale); }, 1.0F);
    return TensorSpec{ElementType::Int8, weights.shape, std::make_shared<Quantization>(std::move(quantization))};
  }
};

}  // namespace

const Pass& quantizeWeights() { return instanceOf<QuantizeWeights>(); }

}  // namespace passlens::passes
