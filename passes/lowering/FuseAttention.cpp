// BatchMatMul(Softmax(BatchMatMul(q, k) * scale + mask), v) runs for a few queries at a time, so that the scores of all
// queries against all keys are never stored. The Transposes that part and join the heads become strides of its
// products.
#include "core/support/Text.h"
#include "passes/lowering/Fusing.h"

namespace passlens::passes {
namespace {

using Verdict = Grouping::Verdict;

class FuseAttention final : public FusionPass {
public:
  FuseAttention()
      : FusionPass(
            {"fuse-attention", "Runs the products, mask and softmax of attention on `cpu` a few queries at a time.",
             Exactness::Exact},
            Direction::Forwards) {}

  bool wants(OpKind kind, const Object& /*result*/, const runtime::FusionRules& /*rules*/) const override {
    return kind == OpKind::BatchMatMul || kind == OpKind::Transpose;
  }

  void fuse(Grouping& grouping) const override {
    grouping.has(OpKind::BatchMatMul) ? fuseScores(grouping) : fuseJoiningOfHeads(grouping);
  }

private:
  /// Takes each unit that ends in this operator, if the group then still works on its heads in place.
  static void growInPlace(Grouping& grouping, OpKind kind) {
    grouping.grow(
        [&](const Unit& unit) {
          const bool suits = unit.last().kind == kind &&
                             grouping.rules().attendsInPlace(grouping.site().module, grouping.membersWith(unit));
          return suits ? Verdict::Take : Verdict::Leave;
        },
        [](const Unit&) { return std::nullopt; });
  }

  static void fuseJoiningOfHeads(Grouping& grouping) {
    if (grouping.units()[0].calls.size() > 1) return;
    growInPlace(grouping, OpKind::BatchMatMul);
    grouping.commit("attention can write each head where the Transpose would put it");
  }

  static void fuseScores(Grouping& grouping) {
    const std::int64_t scores = grouping.units()[0].last().input(0).count();
    const std::int64_t bytes = bytesIn(grouping.units()[0].last().input(0));
    if (bytes < kLeastStreamedBytes || grouping.units()[0].calls.size() > 1) return;
    const auto hasScores = [&] {
      return grouping.units().size() > 1 && grouping.units().back().has(OpKind::BatchMatMul);
    };
    grouping.growStrips([&](const Unit& unit) {
      const OpKind kind = unit.last().kind;
      if (unit.calls.size() > 1 || unit.last().output().count() != scores || hasScores()) return Verdict::Leave;
      if (kind == OpKind::Softmax || grouping.rules().isElementwise(kind)) return Verdict::TakeWithItsFeeders;
      return kind == OpKind::BatchMatMul && grouping.has(OpKind::Softmax) ? Verdict::Take : Verdict::Leave;
    });
    if (!hasScores()) return grouping.decline();
    growInPlace(grouping, OpKind::Transpose);
    grouping.commit(sizeText(bytes) + " of attention scores need not be stored");
  }
};

}  // namespace

const Pass& fuseAttention() { return instanceOf<FuseAttention>(); }

}  // namespace passlens::passes
