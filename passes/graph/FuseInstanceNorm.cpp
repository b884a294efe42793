// (x - mean) / sqrt(variance + epsilon) * gamma + beta over height and width becomes InstanceNorm.
#include "passes/graph/Pattern.h"

namespace passlens::passes {
namespace {

Pattern instanceNorm() {
  using namespace pattern;
  const Pattern x = value("x");
  const Pattern beta = constant("beta");
  const Pattern mean = op(OpKind::Mean, {x, constant()});
  const Pattern squares = either({op(OpKind::SquaredDifference, {x, mean}), squared(x - mean)});
  const Pattern variance = op(OpKind::Mean, {squares, constant()}) + scalar("epsilon");
  const Pattern centredFirst = normalised(x - mean, variance);
  const Pattern gain = either({inverseRoot(variance) * constant("gamma"), inverseRoot(variance)}).named("gain");
  const Pattern shift = either({beta - mean * gain, op(OpKind::Neg, {mean}) * gain});
  return either({x * gain + shift, x * gain - mean * gain, centredFirst + beta, centredFirst});
}

class FuseInstanceNorm final : public PatternPass {
public:
  FuseInstanceNorm()
      : PatternPass({"fuse-instance-norm", "Turns the spellings of an instance norm into .circle's InstanceNorm.",
                     Exactness::WithinRounding, kLackedByOnertParameters},
                    "these operators spell out an instance norm", instanceNorm()) {}

  std::optional<std::string> obstacle(const Match& match) const override {
    if (match.object("x").rank() != 4) return "an instance norm takes four axes";
    if (auto found = obstacleToNorm(match, {1, 2})) return found;
    return PatternPass::obstacle(match);
  }

  std::optional<std::string> obstacleToSaving(const Match& /*match*/, const PassContext& context) const override {
    if (auto found = needsCircle(OpKind::InstanceNorm, context)) return found;
    return lackedByOnert(OpKind::InstanceNorm, context);
  }

  Operation replacement(const Match& match, Builder& builder) const override {
    return operationOf(
        OpKind::InstanceNorm,
        {match["x"], channelValues(match, builder, "gamma", 1), channelValues(match, builder, "beta", 0)},
        {{"epsilon", match.reals("epsilon")[0]}});
  }
};

}  // namespace

const Pass& fuseInstanceNorm() { return instanceOf<FuseInstanceNorm>(); }

}  // namespace passlens::passes
