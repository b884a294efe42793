// x * ReLU6(x + 3) / 6 becomes HardSwish.
#include "passes/graph/Pattern.h"

namespace passlens::passes {
namespace {

Pattern hardSwish() {
  using namespace pattern;
  const Pattern x = value("x");
  return productOver(x, op(OpKind::ReLU6, {x + 3}), 6);
}

class FuseHardSwish final : public PatternPass {
public:
  FuseHardSwish()
      : PatternPass({"fuse-hard-swish", "Turns x * ReLU6(x + 3) / 6 into HardSwish.", Exactness::WithinRounding,
                     kLackedByOnertParameters},
                    "these operators spell out a hard swish", hardSwish()) {}

  std::optional<std::string> obstacleToSaving(const Match& /*match*/, const PassContext& context) const override {
    return lackedByOnert(OpKind::HardSwish, context);
  }

  Operation replacement(const Match& match, Builder& /*builder*/) const override {
    return operationOf(OpKind::HardSwish, {match["x"]});
  }
};

}  // namespace

const Pass& fuseHardSwish() { return instanceOf<FuseHardSwish>(); }

}  // namespace passlens::passes
