// Conv(x, W, b) * s + t becomes Conv(x, W * s, b * s + t), for s and t with one value per output channel or one in all.
// This is what folds a batch norm. Each Mul, Div, Add or Sub is one rewrite.
#include <algorithm>
#include <cmath>

#include "core/ops/OperatorTable.h"
#include "core/support/Error.h"
#include "passes/graph/Affine.h"
#include "passes/graph/Geometry.h"
#include "passes/graph/Sensitivity.h"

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
  if (scales && module.entity().edgesTo(linear.input(1)).size() > kMostSharers)
    return "many operators share the weights, and a copy for each would grow the model";
  return std::nullopt;
}

/// Calls visit(index, channel) for each element of the filter.
template <class Visit>
void forEachWeight(OpKind kind, const Weights& weights, Visit visit) {
  const std::size_t count = weights.oldFilter.count();
  const std::size_t channels = weights.bias.size();
  // Only a depthwise filter has its channels last.
  const std::size_t run = kind == OpKind::DepthwiseConv2D ? 1 : count / channels;
  for (std::size_t first = 0; first < count; first += run) {
    const std::size_t channel = first / run % channels;
    for (std::size_t index = first; index < first + run; ++index) visit(index, channel);
  }
}

/// For each channel, the largest constant that counts as an ordinary bias beside the sums that inputs of size 1 give.
/// Weights beyond 16 in all allow no more, since their inputs may well be small. A channel of zeros has no digits to
/// lose.
std::vector<double> ordinaryBiases(OpKind kind, const Weights& weights) {
  std::vector<double> sizes(weights.bias.size());
  const std::span<const float> filter = weights.oldFilter.as<float>();
  forEachWeight(kind, weights,
                [&](std::size_t index, std::size_t channel) { sizes[channel] += std::abs(filter[index]); });
  for (double& size : sizes) size = size == 0 ? INFINITY : kOrdinaryShift * std::min(size, 16.0);
  return sizes;
}

/// Why adding the maps' shifts to the bias, which `weights` still holds as it was, would change more than the rounding.
std::optional<std::string> obstacleToShifting(OpKind kind, const Weights& weights, std::span<const Affine> maps,
                                              ObjectId result, Sensitivity& sensitivity) {
  if (std::ranges::all_of(maps, [](const Affine& map) { return map.shift == 0; })) return std::nullopt;
  const std::vector<double> ordinary = ordinaryBiases(kind, weights);
  bool dwarfsWeights = false;
  for (std::size_t c = 0; c < maps.size(); ++c) {
    const double bias = weights.bias[c] * maps[c].scale;
    const double shift = maps[c].shift;
    if (std::abs(shift) <= ordinary[c]) continue;
    if (std::abs(shift) > kMostCancellation * std::abs(bias + shift))
      return "the constant cancels a large bias, and the sums would keep digits that the model rounds away";
    dwarfsWeights |= std::abs(shift) > std::abs(bias);
  }
  return dwarfsWeights ? sensitivity.obstacle(result, Perturbation::LargeOffset) : std::nullopt;
}

void fuse(const Site<Instr>& site, Producer linear, const Operation& arithmetic, std::size_t constantSlot,
          Sensitivity& sensitivity) {
  const Module& module = site.module;
  Operation& fused = linear.operation;
  if (const auto obstacle = findObstacle(module, fused, arithmetic, constantSlot)) return site.decline(*obstacle);
  const ObjectId result = arithmetic.outputs[0];
  const std::vector<Affine> maps = affineMaps(module, arithmetic, constantSlot, outputChannels(module, fused));
  Weights weights(module, fused, maps);
  if (const auto obstacle = obstacleToShifting(fused.kind, weights, maps, result, sensitivity))
    return site.decline(*obstacle);

  for (std::size_t c = 0; c < maps.size(); ++c) weights.bias[c] = weights.bias[c] * maps[c].scale + maps[c].shift;
  if (weights.filter.size() > 0)
    forEachWeight(fused.kind, weights, [&](std::size_t index, std::size_t c) { weights.scale(index, maps[c].scale); });
  if (const auto obstacle = weights.obstacleOfRange(maps)) return site.decline(*obstacle);
  if (const auto obstacle = areExact(maps) ? std::nullopt : sensitivity.obstacle(result, Perturbation::LastDigit))
    return site.decline(*obstacle);

  Change change = site.begin(fmt::format("a per-channel {} can go into the {} of {}", nameOf(arithmetic.kind),
                                         weights.filter.size() ? "weights and bias" : "bias", nameOf(fused.kind)));
  std::move(weights).store(change, fused);
  fused.activation = arithmetic.activation;
  absorb(change, linear.instr, fused, site.id);
  change.commit();
}

class FuseScaleAndShift final : public PerturbingPass {
public:
  FuseScaleAndShift()
      : PerturbingPass({"fuse-scale-and-shift",
                        "Folds per-channel Mul, Div, Add and Sub (a batch norm) into the float32 convolution or "
                        "fully-connected layer before them.",
                        Exactness::WithinRounding},
                       kArithmeticOperators) {}

  void callback(const Site<Instr>& site, const Operation& arithmetic, Sensitivity& sensitivity) const override {
    for (const std::size_t constantSlot : {1, 0}) {
      if (!isWeight(site.module, arithmetic.input(constantSlot))) continue;
      std::optional<Producer> linear = producerOf(site.module, arithmetic.input(1 - constantSlot));
      if (linear && std::ranges::count(kLinearOperators, linear->operation.kind))
        return fuse(site, *std::move(linear), arithmetic, constantSlot, sensitivity);
    }
  }
};

}  // namespace

const Pass& fuseScaleAndShift() { return instanceOf<FuseScaleAndShift>(); }

}  // namespace passlens::passes
