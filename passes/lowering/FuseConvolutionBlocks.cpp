// An expanding convolution, a depthwise one and the projection after it run a few rows of the image at a time, so that
// the wide tensors between them stay in the cache. The depthwise convolution first joins what feeds it, and then the
// projection joins both.
#include <algorithm>

#include "core/support/Error.h"
#include "core/support/Text.h"
#include "passes/lowering/Fusing.h"

namespace passlens::passes {
namespace {

using Verdict = Grouping::Verdict;

/// Each thread computes the rows at the edges of its part again, which a small image does not repay.
constexpr std::int64_t kLeastExpandedRows = 24;

/// Whether the unit ends with an operator of this kind, apart from elementwise ones.
bool endsWith(const Unit& unit, OpKind kind, const runtime::FusionRules& rules) {
  const auto found = std::ranges::find_if(unit.calls.rbegin(), unit.calls.rend(),
                                          [&](const OpCall& call) { return !rules.isElementwise(call.kind); });
  return found != unit.calls.rend() && found->kind == kind;
}

class FuseConvolutionBlocks final : public FusionPass {
public:
  FuseConvolutionBlocks()
      : FusionPass({"fuse-convolution-blocks",
                    "Runs expand, depthwise and project convolutions on `cpu` a few rows at a time.", Exactness::Exact},
                   Direction::Forwards) {}

  bool wants(OpKind kind, const Object& result, const runtime::FusionRules& /*rules*/) const override {
    return result.rank() == 4 && (kind == OpKind::DepthwiseConv2D || kind == OpKind::Conv2D || kind == OpKind::Add);
  }

  void fuse(Grouping& grouping) const override {
    const OpCall reader = grouping.units()[0].calls.front();
    const bool projects = reader.kind == OpKind::Conv2D && reader.input(1).dim(1) * reader.input(1).dim(2) == 1;
    const bool filters = reader.kind == OpKind::DepthwiseConv2D && reader.input(0).dim(1) >= kLeastExpandedRows;
    if (!(projects || filters) || bytesIn(reader.input(0)) < kLeastStreamedBytes) return;

    const auto isWanted = [&](const Unit& unit) {
      return projects ? endsWith(unit, OpKind::DepthwiseConv2D, grouping.rules())
                      : endsWith(unit, OpKind::Conv2D, grouping.rules()) && !unit.has(OpKind::DepthwiseConv2D);
    };
    const auto isComplete = [&] { return grouping.units().size() > 1 && isWanted(grouping.units().back()); };
    grouping.growStrips([&](const Unit& unit) {
      if (isComplete() || unit.last().output().count() != reader.input(0).count()) return Verdict::Leave;
      if (isWanted(unit)) return Verdict::Take;
      return unit.calls.size() == 1 && grouping.rules().isElementwise(unit.last().kind) ? Verdict::TakeWithItsFeeders
                                                                                        : Verdict::Leave;
    });
    if (!isComplete()) return grouping.decline();
    grouping.commit(fmt::format("the {} {} the depthwise convolution can stay in the cache",
                                sizeText(bytesIn(reader.input(0))), projects ? "after" : "before"));
  }
};

}  // namespace

const Pass& fuseConvolutionBlocks() { return instanceOf<FuseConvolutionBlocks>(); }

}  // namespace passlens::passes
