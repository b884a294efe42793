// x / sqrt(Mean(x^2) + epsilon) * gamma over the last axis becomes RMSNorm.
#include "passes/graph/Pattern.h"

namespace passlens::passes {
namespace {

Pattern rmsNorm() {
  using namespace pattern;
  const Pattern x = value("x");
  return normalised(x, op(OpKind::Mean, {squared(x), constant()}) + scalar("epsilon"));
}

class FuseRmsNorm final : public PatternPass {
public:
  FuseRmsNorm()
      : PatternPass(
            {"fuse-rms-norm", "Turns the spellings of an RMS norm into .circle's RMSNorm.", Exactness::WithinRounding},
            "these operators spell out an RMS norm", rmsNorm()) {}

  std::optional<std::string> obstacle(const Match& match) const override {
    if (auto found = obstacleToNorm(match, {match.object("x").rank() - 1})) return found;
    return PatternPass::obstacle(match);
  }

  std::optional<std::string> obstacleToSaving(const Match& match, const PassContext& context) const override {
    if (auto found = needsCircle(OpKind::RMSNorm, context)) return found;
    if (match.result().rank() != 3 && match.result().rank() != 4) return "onert's RMSNorm takes three or four axes";
    return std::nullopt;
  }

  Operation replacement(const Match& match, Builder& builder) const override {
    return operationOf(OpKind::RMSNorm, {match["x"], channelValues(match, builder, "gamma", 1)},
                       {{"epsilon", match.reals("epsilon")[0]}});
  }
};

}  // namespace

const Pass& fuseRmsNorm() { return instanceOf<FuseRmsNorm>(); }

}  // namespace passlens::passes
