// BatchMatMul(Softmax(BatchMatMul(q, k) * scale + mask), v) runs for a few queries at a time, so that the scores of all
// queries against all keys are never stored.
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
    return kind == OpKind::BatchMatMul;
  }

  void fuse(Grouping& grouping) const override {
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
    grouping.commit(sizeText(bytes) + " of attention scores need not be stored");
  }
};

}  // namespace

const Pass& fuseAttention() { return instanceOf<FuseAttention>(); }

}  // namespace passlens::passes
