// ReLU(x) + (x - |x|) * alpha / 2 becomes PReLU, and so do the spellings with ReLU(-x) and Minimum(x, 0).
#include <algorithm>
#include <cmath>

#include "passes/graph/Pattern.h"

namespace passlens::passes {
namespace {

Pattern prelu() {
  using namespace pattern;
  const Pattern x = value("x");
  const Pattern alpha = constant("alpha");
  const Pattern positive = either({op(OpKind::ReLU, {x}), op(OpKind::Maximum, {x, 0})});
  const Pattern mirrored = op(OpKind::ReLU, {op(OpKind::Neg, {x})});
  const Pattern twiceNegative = x - op(OpKind::Abs, {x});
  const Pattern leak = either({productOver(twiceNegative, alpha, 2), op(OpKind::Minimum, {x, 0}) * alpha,
                               twiceNegative * constant("half"), mirrored * constant("negated")});
  return either({positive + leak, positive - mirrored * alpha});
}

class FusePrelu final : public PatternPass {
public:
  FusePrelu()
      : PatternPass({"fuse-prelu", "Turns the spellings of a parametric ReLU into PReLU.", Exactness::WithinRounding,
                     kLackedByOnertParameters},
                    "these operators spell out a parametric ReLU", prelu()) {}

  std::optional<std::string> obstacle(const Match& match) const override {
    if (match.result().rank() > 4) return "LiteRT's PReLU takes at most four axes";
    if (match["half"] && std::ranges::any_of(match.reals("half"), [](float half) { return std::isinf(2 * half); }))
      return "the slopes would not be finite";
    return PatternPass::obstacle(match);
  }

  std::optional<std::string> obstacleToSaving(const Match& /*match*/, const PassContext& context) const override {
    return lackedByOnert(OpKind::PReLU, context);
  }

  Perturbation perturbation() const override { return Perturbation::ZeroSign; }

  Operation replacement(const Match& match, Builder& builder) const override {
    ObjectId alpha = match["alpha"];
    if (!alpha) {
      const char* name = match["half"] ? "half" : "negated";
      std::vector<float> slopes = match.reals(name);
      for (float& slope : slopes) slope *= match["half"] ? 2 : -1;
      alpha = builder.reals(slopes, match.object(name).shape);
    }
    return operationOf(OpKind::PReLU, {match["x"], alpha});
  }
};

}  // namespace

const Pass& fusePrelu() { return instanceOf<FusePrelu>(); }

}  // namespace passlens::passes
