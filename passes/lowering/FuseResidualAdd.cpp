// In ReLU(Add(Conv2D(x), r)), the convolution adds r and clamps while its sums are still in registers.
#include "passes/lowering/Fusing.h"

namespace passlens::passes {
namespace {

using Verdict = Grouping::Verdict;

class FuseResidualAdd final : public FusionPass {
public:
  FuseResidualAdd()
      : FusionPass(
            {"fuse-residual-add", "Lets a product add a residual, and clamp, before it stores.", Exactness::Exact},
            Direction::Forwards) {}

  bool wants(OpKind kind, const Object& result, const runtime::FusionRules& /*rules*/) const override {
    return kind == OpKind::Add && result.type == ElementType::Float32;
  }

  void fuse(Grouping& grouping) const override {
    const Unit sum = grouping.units()[0];
    const std::vector<ObjectId> summands = objectsRead(grouping.site().module, grouping.site().id);
    if (sum.calls.size() > 1 || grouping.site().module[summands[0]].bag == grouping.site().module[summands[1]].bag)
      return;
    grouping.grow(
        [&](const Unit& unit) {
          const bool isProduct = unit.last().kind == OpKind::Conv2D || unit.last().kind == OpKind::FullyConnected;
          return isProduct && unit.calls.size() == 1 && grouping.units().size() == 1 ? Verdict::Take : Verdict::Leave;
        },
        [&](const Unit& product) { return grouping.rules().obstacleToAdding(product.last(), sum.last()); });
    grouping.commit("the product can add the other operand as it stores");
  }
};

}  // namespace

const Pass& fuseResidualAdd() { return instanceOf<FuseResidualAdd>(); }

}  // namespace passlens::passes
