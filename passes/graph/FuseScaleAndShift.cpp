// Conv(x, W, b) * s + t becomes Conv(x, W * s, b * s + t), for s and t with one value per output channel or one in all.
// This is what folds a batch norm. Each Mul, Div, Add or Sub is one rewrite.
#include <algorithm>

#include "core/ops/OperatorTable.h"
#include "core/support/Error.h"
#include "passes/graph/Affine.h"
#include "passes/graph/Geometry.h"

namespace passlens::passes {
namespace {

/// The heads of a detector may each get a copy of their weights, but not the steps of an unrolled loop.
constexpr std::size_t kMostSharers = 8;

std::optional<std::string> findObstacle(const Module& module, const Operation& linear, const Operation& arithmetic,
                                        std::size_t constantSlot) {
  const std::string_view name = nameOf(linear.kind);
  if (const auto need = otherNeed(module, linear.outputs[0])) return fmt::format("the result of {} {}", name, *need);
  if (linear.activation != Activation::None || hasOtherActivation(linear))
    return fmt::format("{} applies an activation first", name);
  if (auto obstacle = obstacleToFolding(module, linear, arithmetic, constantSlot)) return obstacle;

  const Object& result = module[linear.outputs[0]];
  const Object& constant = module[arithmetic.input(constantSlot)];
  const std::int64_t channels = outputChannels(module, linear);
  if (!result.ranked || constant.rank() > result.rank() || (constant.count() > 1 && channels == 1))
    return "the constant changes the shape";
  if (!isPerChannel(constant, channels)) return "the constant is not one value per channel";
  if (!ownsItsBag(module, arithmetic.outputs[0])) return "its result shares its bag with other views";
  const bool scales = arithmetic.kind != OpKind::Add && (arithmetic.kind != OpKind::Sub || constantSlot == 0);
  if (scales && module.entities().edgesTo(linear.input(1)).size() > kMostSharers)
    return "many operators share the weights, and a copy for each would grow the model";
  return std::nullopt;
}

Weights foldedWeights(const Module& module, const Operation& linear, std::span<const Affine> maps) {
  Weights weights(module, linear, maps);
  for (std::size_t c = 0; c < maps.size(); ++c) weights.bias[c] = weights.bias[c] * maps[c].scale + maps[c].shift;
  const std::span<const float> from = weights.oldFilter.as<float>();
  const std::span<float> into = weights.filter.as<float>();
  // Only a depthwise filter has its channels last.
  const std::size_t run = linear.kind == OpKind::DepthwiseConv2D ? 1 : from.size() / maps.size();
  for (std::size_t first = 0; first < into.size(); first += run) {
    const double scale = maps[first / run % maps.size()].scale;
    for (std::size_t i = first; i < first + run; ++i) into[i] = from[i] * scale;
  }
  return weights;
}

void fuse(const Site<Instr>& site, Producer linear, const Operation& arithmetic, std::size_t constantSlot) {
  const Module& module = site.module;
  Operation& fused = linear.operation;
  if (const auto obstacle = findObstacle(module, fused, arithmetic, constantSlot)) return site.decline(*obstacle);
  Weights weights =
      foldedWeights(module, fused, affineMaps(module, arithmetic, constantSlot, outputChannels(module, fused)));
  if (!weights.areFinite()) return site.decline("the fused weights would not be finite");

  Change change = site.begin(fmt::format("a per-channel {} can go into the {} of {}", nameOf(arithmetic.kind),
                                         weights.filter.size() ? "weights and bias" : "bias", nameOf(fused.kind)));
  std::move(weights).store(change, fused);
  fused.activation = arithmetic.activation;
  absorb(change, linear.instr, fused, site.id);
  change.commit();
}

class FuseScaleAndShift final : public OperationPass {
public:
  FuseScaleAndShift()
      : OperationPass({"fuse-scale-and-shift",
                       "Folds per-channel Mul, Div, Add and Sub (a batch norm) into the float32 convolution or "
                       "fully-connected layer before them.",
                       Exactness::WithinRounding},
                      {kArithmeticOperators.begin(), kArithmeticOperators.end()}) {}

  void callback(const Site<Instr>& site, const Operation& arithmetic) const override {
    for (const std::size_t constantSlot : {1, 0}) {
      if (!isWeight(site.module, arithmetic.input(constantSlot))) continue;
      std::optional<Producer> linear = producerOf(site.module, arithmetic.input(1 - constantSlot));
      if (linear && std::ranges::count(kLinearOperators, linear->operation.kind))
        return fuse(site, *std::move(linear), arithmetic, constantSlot);
    }
  }
};

}  // namespace

const Pass& fuseScaleAndShift() { return instanceOf<FuseScaleAndShift>(); }

}  // namespace passlens::passes
