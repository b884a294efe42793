// Conv2D{VALID}(Pad(x)) becomes Conv2D{SAME}(x) where SAME pads just as the Pad did.
#include "core/support/Error.h"
#include "passes/Pass.h"
#include "passes/graph/ZeroPadding.h"

namespace passlens::passes {
namespace {

class FusePadding final : public OperationPass {
public:
  FusePadding()
      : OperationPass({"fuse-padding", "Turns zero padding before a VALID convolution into SAME padding.",
                       Exactness::WithinRounding},
                      {OpKind::Conv2D, OpKind::DepthwiseConv2D, OpKind::AvgPool2D, OpKind::MaxPool2D}) {}

  void callback(const Site<Instr>& site, const Operation& convolution) const override {
    const std::optional<ZeroPadding> padding = findZeroPadding(site, convolution);
    if (!padding) return;
    const Object& source = site.module[padding->source];
    if (source.rank() != 4 || source.shape[1] == kDynamic || source.shape[2] == kDynamic ||
        !site.module[convolution.input(1)].isStatic()) {
      return site.decline("SAME padding depends on the height and width, which are dynamic");
    }

    Operation fused = convolution;
    fused.inputs[0] = padding->source;
    fused.attributes = fused.attributes.with("padding", Symbol{"SAME"});
    const Sweep2D valid = sweepOf(callOf(site.module, convolution));
    const Sweep2D same = sweepOf(callOf(site.module, fused));
    const Padding2D& given = padding->amounts;
    // Zeros at the far end that no window reaches do not matter.
    if (same.padding.top != given.top || same.padding.left != given.left || same.outputHeight != valid.outputHeight ||
        same.outputWidth != valid.outputWidth) {
      return site.decline(
          fmt::format("the padding {} is not what SAME gives, {}",
                      shapeText(Shape{given.top, given.bottom, given.left, given.right}),
                      shapeText(Shape{same.padding.top, same.padding.bottom, same.padding.left, same.padding.right})));
    }
    Change change = site.begin("the padding is just what SAME gives");
    rewire(change, site.id, fused, padding->instr);
    change.commit();
  }
};

}  // namespace

const Pass& fusePadding() { return instanceOf<FusePadding>(); }

}  // namespace passlens::passes
