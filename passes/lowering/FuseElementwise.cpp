// Elementwise operators, and the reductions along rows that make them a layer norm or a softmax, run a strip at a time
// together with the light product or window that feeds them. So do products that stream their weights, and all that
// lies between them, as in a transformer's feed-forward block.
#include <algorithm>

#include "passes/lowering/Fusing.h"

namespace passlens::passes {
namespace {

using Verdict = Grouping::Verdict;

bool foldsRows(OpKind kind) {
  return kind == OpKind::Mean || kind == OpKind::Sum || kind == OpKind::ReduceMax || kind == OpKind::Softmax;
}

bool sweeps(OpKind kind) {
  using enum OpKind;
  return std::ranges::count(std::array{AvgPool2D, BatchMatMul, Conv2D, DepthwiseConv2D, FullyConnected, MaxPool2D},
                            kind);
}

class FuseElementwise final : public FusionPass {
public:
  FuseElementwise()
      : FusionPass(
            {"fuse-elementwise", "Runs chains of elementwise operators, and norms, as one kernel.", Exactness::Exact},
            Direction::Backwards) {}

  bool wants(OpKind kind, const Object& result, const runtime::FusionRules& rules) const override {
    return (rules.isElementwise(kind) || kind == OpKind::Softmax || kind == OpKind::FullyConnected) &&
           (rules.gainsOnSmallTensors() || bytesIn(result) >= kLeastStreamedBytes);
  }

  void fuse(Grouping& grouping) const override {
    if (grouping.units()[0].calls.size() > 1) return;
    const auto streams = [&](const Unit& unit) { return grouping.rules().streamsWeights(unit.last()); };
    if (grouping.has(OpKind::FullyConnected) && !streams(grouping.units()[0])) return;
    grouping.growStrips([&](const Unit& unit) {
      const OpKind kind = unit.last().kind;
      if (unit.calls.size() == 1 && streams(unit)) return Verdict::TakeWithItsFeeders;
      if (unit.calls.size() > 1 || sweeps(kind)) return Verdict::Take;
      return grouping.rules().isElementwise(kind) || foldsRows(kind) ? Verdict::TakeWithItsFeeders : Verdict::Leave;
    });
    grouping.commit(grouping.has(OpKind::Mean) || grouping.has(OpKind::Sum)
                        ? "a norm needs only one row at a time"
                        : "each result can be used while it is in the cache");
  }
};

}  // namespace

const Pass& fuseElementwise() { return instanceOf<FuseElementwise>(); }

}  // namespace passlens::passes
