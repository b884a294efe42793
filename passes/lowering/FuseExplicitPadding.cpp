// Conv2D{VALID}(Pad(x)) becomes Conv2D{EXPLICIT, pads}(x). Kernels can pad by any amount, though no file can say so.
#include "passes/Pass.h"
#include "passes/graph/ZeroPadding.h"

namespace passlens::passes {
namespace {

class FuseExplicitPadding final : public OperationPass {
public:
  FuseExplicitPadding()
      : OperationPass(
            {"fuse-explicit-padding",
             "Moves any zero padding into the convolution that reads it. The result cannot be saved as a model.",
             Exactness::WithinRounding},
            {OpKind::Conv2D, OpKind::DepthwiseConv2D}) {}

  void callback(const Site<Instr>& site, const Operation& convolution) const override {
    const std::optional<ZeroPadding> padding = findZeroPadding(site, convolution);
    if (!padding) return;
    const auto [top, bottom, left, right] = padding->amounts;
    const std::vector<std::int64_t> pads{top, bottom, left, right};
    Operation fused = convolution;
    fused.inputs[0] = padding->source;
    fused.attributes = fused.attributes.with("padding", Symbol{"EXPLICIT"}).with("pads", pads);
    Change change = site.begin("the convolution can pad by " + shapeText(pads) + " itself");
    rewire(change, site.id, fused, padding->instr);
    change.commit();
  }
};

}  // namespace

const Pass& fuseExplicitPadding() { return instanceOf<FuseExplicitPadding>(); }

}  // namespace passlens::passes
