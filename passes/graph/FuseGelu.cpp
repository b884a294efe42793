// x * (1 + erf(x / sqrt(2))) / 2 becomes GELU, and x * (1 + tanh(sqrt(2 / pi) * (x + 0.044715 * x^3))) / 2 its
// approximate form.
#include <cmath>
#include <numbers>

#include "passes/graph/Pattern.h"

namespace passlens::passes {
namespace {

Pattern gelu() {
  using namespace pattern;
  constexpr double kCubic = 0.044715;
  const double slope = std::sqrt(2 / std::numbers::pi);
  const Pattern x = value("x");
  const Pattern scaled = dividedBy(x, std::numbers::sqrt2);
  const Pattern erf = either({customOp("Erf", scaled), customOp("FlexErf", scaled)});

  const Pattern cube = either({op(OpKind::Pow, {x, 3}), squared(x) * x});
  const Pattern quadraticTerm = either({squared(x) * kCubic, x * kCubic * x});
  const Pattern cubicTerm = either({cube * kCubic, quadraticTerm * x, x * kCubic * squared(x)});
  const Pattern polynomial = either({(x + cubicTerm) * slope, x * slope * (1 + quadraticTerm)});
  return productOver(x, 1 + either({erf, op(OpKind::Tanh, {polynomial}).named("tanh")}), 2);
}

class FuseGelu final : public PatternPass {
public:
  FuseGelu()
      : PatternPass(
            {"fuse-gelu", "Turns the erf and tanh spellings of GELU into one operator.", Exactness::WithinRounding},
            "these operators spell out GELU", gelu()) {}

  Operation replacement(const Match& match, Builder& /*builder*/) const override {
    return operationOf(OpKind::GELU, {match["x"]}, {{"approximate", static_cast<bool>(match["tanh"])}});
  }
};

}  // namespace

const Pass& fuseGelu() { return instanceOf<FuseGelu>(); }

}  // namespace passlens::passes
