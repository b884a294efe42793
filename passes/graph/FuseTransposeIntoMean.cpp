// Mean(Transpose(x)) becomes a Mean over other axes of x, where the axes that are left keep their order.
#include <algorithm>

#include "passes/graph/Geometry.h"
#include "passes/graph/Pattern.h"

namespace passlens::passes {
namespace {

Pattern meanOfTranspose() {
  using namespace pattern;
  return op(OpKind::Mean, {op(OpKind::Transpose, {value("x"), value("permutation")}), value("axes")});
}

class FuseTransposeIntoMean final : public PatternPass {
public:
  FuseTransposeIntoMean()
      : PatternPass({"fuse-transpose-into-mean", "Lets a Mean read the input of the Transpose before it.",
                     Exactness::WithinRounding},
                    "the Mean can take other axes of the Transpose's input", meanOfTranspose()) {}

  std::optional<std::string> obstacle(const Match& match) const override {
    const Operation& mean = match.steps[0].operation;
    std::optional<Permutation> left = permutationOf(match.module, match.steps[1].operation);
    const std::optional<Shape> axes = reducedAxes(match.module, mean);
    if (!left || !axes || std::ssize(*left) != match.module[mean.input(0)].rank()) return "the axes are not constant";
    if (mean.attributes.flag("keep_dims")) return "the Mean keeps its axes, in the transposed order";
    for (auto axis = axes->rbegin(); axis != axes->rend(); ++axis) left->erase(left->begin() + *axis);
    if (!std::ranges::is_sorted(*left)) return "the Transpose also reorders the axes that are left";
    return std::nullopt;
  }

  Operation replacement(const Match& match, Builder& builder) const override {
    Operation mean = match.steps[0].operation;
    const Permutation permutation = *permutationOf(match.module, match.steps[1].operation);
    Shape axes = *reducedAxes(match.module, mean);
    for (std::int64_t& axis : axes) axis = permutation[axis];
    std::ranges::sort(axes);
    mean.inputs = {match["x"], builder.integers(axes)};
    return mean;
  }
};

}  // namespace

const Pass& fuseTransposeIntoMean() { return instanceOf<FuseTransposeIntoMean>(); }

}  // namespace passlens::passes
