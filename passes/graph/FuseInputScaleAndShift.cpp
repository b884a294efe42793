// Conv(x * s + t, W, b) becomes Conv(x, W * s, b + W t), for s and t with one value per input channel or one in all.
// Each Mul, Div, Add or Sub is one rewrite.
#include <algorithm>
#include <cmath>

#include "core/ops/OperatorTable.h"
#include "core/support/Error.h"
#include "passes/graph/Affine.h"
#include "passes/graph/Geometry.h"

namespace passlens::passes {
namespace {

std::size_t inputSlot(const Operation& linear) { return linear.kind == OpKind::TransposeConv ? 2 : 0; }

/// Whether each result reads the input with every tap, so that a shift adds the same to all of them.
bool usesEveryTap(const Operation& linear, const Shape& filter) {
  if (linear.kind == OpKind::FullyConnected) return true;
  const std::string_view padding = linear.attributes.text("padding");
  return linear.kind != OpKind::TransposeConv &&
         (padding == "VALID" || (padding == "SAME" && filter.size() == 4 && filter[1] * filter[2] == 1));
}

std::optional<std::string> findObstacle(const Module& module, const Operation& linear, const Operation& arithmetic,
                                        std::size_t constantSlot) {
  const std::string_view name = nameOf(arithmetic.kind);
  if (const auto need = otherNeed(module, arithmetic.outputs[0]))
    return fmt::format("the result of {} {}", name, *need);
  if (arithmetic.activation != Activation::None) return fmt::format("{} applies an activation first", name);
  if (auto obstacle = obstacleToFolding(module, linear, arithmetic, constantSlot)) return obstacle;

  const Object& x = module[arithmetic.input(1 - constantSlot)];
  const Object& constant = module[arithmetic.input(constantSlot)];
  const Shape& filter = module[linear.input(1)].shape;
  if (!isSteady(module, arithmetic.input(1 - constantSlot))) return "it reads a variable, which may change in between";
  if (!broadcastsInto(constant, x)) return fmt::format("{} changes the shape", name);
  if (constant.count() != 1) {
    const std::int64_t channels = x.shape.back();
    const std::int64_t groups = channels / filter.back();
    const bool fitsFilter = linear.kind == OpKind::DepthwiseConv2D ? channels > 0 && filter.back() % channels == 0
                            : linear.kind == OpKind::Conv2D
                                ? groups > 0 && channels % filter.back() == 0 && filter.front() % groups == 0
                                : channels == filter.back();
    if (!fitsFilter || !isPerChannel(constant, channels)) return "the constant is not one value per channel";
  }
  const bool shifts = arithmetic.kind == OpKind::Add || arithmetic.kind == OpKind::Sub;
  if (shifts && !usesEveryTap(linear, filter)) return "the padding would be shifted too";
  if (!shifts && otherNeed(module, linear.input(1))) return "the weights are shared, and a copy would grow the model";
  return std::nullopt;
}

/// A shift that goes into the bias must cancel against the sum again. Beyond this size, float32 leaves an error of over
/// 1e-5 in doing so, as when (x - mean) / deviation has a mean of thousands of deviations.
constexpr double kLargestShift = 256;

struct Folded {
  Weights weights;
  double shift = 0;  ///< The largest sum of the magnitudes that went into one bias.
};

/// There is one map in all, or one for each input channel.
Folded folded(const Module& module, const Operation& linear, std::span<const Affine> maps) {
  Weights weights(module, linear, maps);
  const std::span<const float> from = weights.oldFilter.as<float>();
  const std::span<float> into = weights.filter.as<float>();
  const std::size_t depth = weights.oldFilter.shape.back();
  const std::size_t outputs = weights.bias.size();
  const bool depthwise = linear.kind == OpKind::DepthwiseConv2D;
  const std::size_t outputsPerGroup =
      outputs / (depthwise ? maps.size() : std::max<std::size_t>(maps.size() / depth, 1));
  std::vector<double> shifts(outputs);
  for (std::size_t first = 0; first < from.size(); first += depth) {
    const std::size_t row = first / (from.size() / outputs);
    for (std::size_t i = 0; i < depth; ++i) {
      const std::size_t channel = depthwise ? i / outputsPerGroup : row / outputsPerGroup * depth + i;
      const Affine& map = maps[maps.size() == 1 ? 0 : channel];
      const std::size_t output = depthwise ? i : row;
      weights.bias[output] += from[first + i] * map.shift;
      shifts[output] += std::abs(from[first + i] * map.shift);
      if (!into.empty()) into[first + i] = from[first + i] * map.scale;
    }
  }
  return {std::move(weights), std::ranges::max(shifts)};
}

void fuse(const Site<Instr>& site) {
  const Module& module = site.module;
  Operation fused = *matchOperation(module, site.id);
  const std::optional<Producer> before = producerOf(module, fused.input(inputSlot(fused)));
  if (!before || std::ranges::count(kArithmeticOperators, before->operation.kind) == 0) return;
  const Operation& arithmetic = before->operation;
  const std::size_t constantSlot = isWeight(module, arithmetic.input(1)) ? 1 : 0;
  if (!isWeight(module, arithmetic.input(constantSlot))) return;
  if (const auto obstacle = findObstacle(module, fused, arithmetic, constantSlot)) return site.decline(*obstacle);
  auto [weights, shift] = folded(
      module, fused, affineMaps(module, arithmetic, constantSlot, module[arithmetic.input(constantSlot)].count()));
  if (!weights.areFinite()) return site.decline("the fused weights would not be finite");
  if (shift > kLargestShift) return site.decline("the shift is so large that the sums would lose their last digits");

  Change change = site.begin(fmt::format("the per-channel {} before {} can go into its {}", nameOf(arithmetic.kind),
                                         nameOf(fused.kind), weights.filter.size() ? "weights" : "bias"));
  std::move(weights).store(change, fused);
  fused.inputs[inputSlot(fused)] = arithmetic.input(1 - constantSlot);
  rewire(change, site.id, fused, before->instr);
  change.commit();
}

class FuseInputScaleAndShift final : public OperationPass {
public:
  FuseInputScaleAndShift()
      : OperationPass({"fuse-input-scale-and-shift",
                       "Folds per-channel Mul, Div, Add and Sub into the float32 convolution or fully-connected layer "
                       "after them.",
                       Exactness::WithinRounding},
                      {kLinearOperators.begin(), kLinearOperators.end()}) {}

  void callback(const Site<Instr>& site, const Operation& /*linear*/) const override {
    repeatWhileItFires(site.context, [&] { fuse(site); });
  }
};

}  // namespace

const Pass& fuseInputScaleAndShift() { return instanceOf<FuseInputScaleAndShift>(); }

}  // namespace passlens::passes
