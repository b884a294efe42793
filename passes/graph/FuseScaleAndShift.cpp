// Conv(x, W, b) * s + t becomes Conv(x, W * s, b * s + t), for s and t with one value per output channel or one in all.
// This is what folds a batch norm. Each Mul, Div, Add or Sub is one rewrite.
#include <algorithm>
#include <cmath>

#include "core/ir/Data.h"
#include "core/ir/Queries.h"
#include "core/ops/OperatorTable.h"
#include "core/support/Error.h"
#include "passes/Pass.h"
#include "passes/graph/Dataflow.h"

namespace passlens::passes {
namespace {

constexpr std::array kLinear{OpKind::Conv2D, OpKind::DepthwiseConv2D, OpKind::TransposeConv, OpKind::FullyConnected};

std::optional<Tensor> floatConstant(const Module& module, ObjectId object) {
  if (module[object].type != ElementType::Float32 || module[module[object].bag].sparsity) return std::nullopt;
  return constantValue(module, module[object]);
}

/// Whether the object is a constant that is still stored narrow or sparse.
bool awaitsExpansion(const Module& module, ObjectId object) {
  const std::optional<Producer> found = producerOf(module, object);
  if (!found) return module[module[object].bag].sparsity != nullptr;
  const bool expands = found->operation.kind == OpKind::Dequantize || found->operation.kind == OpKind::Densify;
  return expands &&
         (isConstant(module, found->operation.input(0)) ||
          producerOf(module, found->operation.input(0)).value_or(Producer{}).operation.kind == OpKind::Densify);
}

struct Candidate {
  Producer linear;
  ObjectId constant;
  bool linearIsFirst;
};

std::optional<Candidate> findCandidate(const Module& module, const Operation& arithmetic) {
  for (const std::size_t side : {0, 1}) {
    const ObjectId other = arithmetic.input(1 - side);
    if (!isConstant(module, other) && !awaitsExpansion(module, other)) continue;
    std::optional<Producer> linear = producerOf(module, arithmetic.input(side));
    if (linear && std::ranges::count(kLinear, linear->operation.kind))
      return Candidate{*std::move(linear), other, side == 0};
  }
  return std::nullopt;
}

std::int64_t channelsOf(const Operation& linear, const TensorSpec& filter) {
  return linear.kind == OpKind::DepthwiseConv2D ? filter.shape.back() : filter.shape.front();
}

std::optional<std::string> findObstacle(const Module& module, const Operation& arithmetic, const Candidate& candidate) {
  const Operation& linear = candidate.linear.operation;
  const ObjectId bias = linear.input(*infoOf(linear.kind).biasSlot());
  const Object& result = module[linear.outputs[0]];
  const Object& constant = module[candidate.constant];
  const std::string_view name = nameOf(linear.kind);

  if (const auto need = otherNeed(module, linear.outputs[0])) return fmt::format("the result of {} {}", name, *need);
  if (linear.activation != Activation::None || linear.attributes.text("fused_activation_function") != "NONE") {
    return fmt::format("{} applies an activation first", name);
  }
  if (arithmetic.attributes.text("fused_activation_function") != "NONE") return "its activation is not a clamp";
  if (result.type != ElementType::Float32 || module[linear.input(1)].type != ElementType::Float32) {
    return "the weights are not float32, and would have to be quantised again";
  }
  for (const ObjectId operand : {linear.input(1), bias, candidate.constant}) {
    if (!operand || floatConstant(module, operand)) continue;
    return awaitsExpansion(module, operand)
               ? "the weights are stored narrow or sparse; it can fuse once lowering has expanded them"
               : "the weights are not constant";
  }
  if (linear.kind == OpKind::FullyConnected && linear.attributes.text("weights_format") != "DEFAULT")
    return "the weights are shuffled";
  if (arithmetic.kind == OpKind::Div && !candidate.linearIsFirst) return "dividing by the result is not linear";
  if (module[linear.input(1)].rank() < 2 || module[linear.input(1)].count() == 0) return "there are no weights";

  const std::int64_t channels = channelsOf(linear, module[linear.input(1)]);
  const bool perChannel = constant.count() == 1 || (constant.count() == channels && constant.shape.back() == channels);
  if (!result.ranked || constant.rank() > result.rank() || (constant.count() > 1 && channels == 1))
    return "the constant changes the shape";
  if (!perChannel || (bias && module[bias].count() != channels)) return "the constant is not one value per channel";
  if (!ownsItsBag(module, arithmetic.outputs[0])) return "its result shares its bag with other views";
  return std::nullopt;
}

/// y * scale + shift.
struct Affine {
  double scale = 1;
  double shift = 0;
};

Affine affineOf(OpKind kind, bool linearIsFirst, double constant) {
  if (kind == OpKind::Mul) return {constant, 0};
  if (kind == OpKind::Div) return {1 / constant, 0};
  if (kind == OpKind::Add) return {1, constant};
  return linearIsFirst ? Affine{1, -constant} : Affine{-1, constant};
}

class FuseScaleAndShift final : public OperationPass {
public:
  FuseScaleAndShift()
      : OperationPass({"fuse-scale-and-shift",
                       "Folds per-channel Mul, Div, Add and Sub (a batch norm) into the float32 convolution or "
                       "fully-connected layer before them.",
                       Exactness::WithinRounding},
                      {OpKind::Mul, OpKind::Div, OpKind::Add, OpKind::Sub}) {}

  void callback(const Site<Instr>& site, const Operation& arithmetic) const override {
    const Module& module = site.module;
    const std::optional<Candidate> candidate = findCandidate(module, arithmetic);
    if (!candidate) return;
    if (const auto obstacle = findObstacle(module, arithmetic, *candidate)) return site.decline(*obstacle);

    Operation fused = candidate->linear.operation;
    const std::size_t biasSlot = *infoOf(fused.kind).biasSlot();
    const Object& filter = module[fused.input(1)];
    const std::int64_t channels = channelsOf(fused, filter);
    const Tensor constant = *floatConstant(module, candidate->constant);
    const std::optional<Tensor> oldBias =
        fused.input(biasSlot) ? floatConstant(module, fused.input(biasSlot)) : std::nullopt;
    std::vector<Affine> maps(channels);
    std::vector<float> bias(channels);
    for (std::int64_t c = 0; c < channels; ++c) {
      maps[c] = affineOf(arithmetic.kind, candidate->linearIsFirst, constant.as<float>()[c % constant.count()]);
      bias[c] = (oldBias ? oldBias->as<float>()[c] : 0) * maps[c].scale + maps[c].shift;
    }
    const bool scales = std::ranges::any_of(maps, [](const Affine& map) { return map.scale != 1; });
    const Tensor weights = scales ? scaled(*floatConstant(module, fused.input(1)), maps, fused.kind) : Tensor{};
    const auto isFinite = [](float value) { return std::isfinite(value); };
    if (!std::ranges::all_of(bias, isFinite) || !std::ranges::all_of(weights.as<float>(), isFinite)) {
      return site.decline("the fused weights would not be finite");
    }

    Change change = site.begin(fmt::format("a per-channel {} can go into the {} of {}", nameOf(arithmetic.kind),
                                           scales ? "weights and bias" : "bias", nameOf(fused.kind)));
    const Object* biasObject = module.find(fused.input(biasSlot));
    fused.inputs.resize(biasSlot + 1);
    fused.inputs[biasSlot] = change.addConstant(
        makeTensor(ElementType::Float32, {channels}, bias), biasObject ? biasObject->name : filter.name + "/bias",
        ObjectKind::Tensor, (biasObject ? *biasObject : module[candidate->constant]).origins);
    if (scales) fused.inputs[1] = change.addConstant(weights, filter.name, filter.kind, filter.origins);
    fused.activation = arithmetic.activation;
    absorb(change, candidate->linear.instr, fused, site.id);
    change.commit();
  }

private:
  /// A copy, because other operators may share the filter. Only a depthwise filter has its channels last.
  static Tensor scaled(const Tensor& filter, std::span<const Affine> maps, OpKind kind) {
    const std::span<const float> from = filter.as<float>();
    const std::size_t run = kind == OpKind::DepthwiseConv2D ? 1 : from.size() / maps.size();
    Buffer buffer(from.size_bytes());
    const std::span<float> into = buffer.as<float>();
    for (std::size_t first = 0; first < from.size(); first += run) {
      const double scale = maps[first / run % maps.size()].scale;
      for (std::size_t i = first; i < first + run; ++i) into[i] = from[i] * scale;
    }
    return {{filter.type, filter.shape}, std::move(buffer).freeze()};
  }
};

}  // namespace

const Pass& fuseScaleAndShift() { return instanceOf<FuseScaleAndShift>(); }

}  // namespace passlens::passes
