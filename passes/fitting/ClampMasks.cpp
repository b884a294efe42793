// Softmax(scores + mask * -1e9) becomes Softmax(Maximum(scores + mask * -30000, -15000)).
//
// In float16 such a constant is -infinity, and 0 times that is NaN. The smaller one hides a score just as well. The
// Maximum is for rows that are hidden entirely: the large constant swallowed their scores in rounding, which gave all
// the same weight, and the floor does so again. A mask that is multiplied is taken to hold only 0 and 1.
//
// Masks of -infinity are clamped too, since LiteRT's GPU Softmax gives NaN for a row that starts with them, even in
// float32. A row that such a mask hides entirely was NaN, and now has equal weights.
#include <limits>

#include "passes/fitting/Float16.h"
#include "passes/fitting/Masks.h"

namespace passlens::passes {
namespace {

constexpr auto kMaskParameters =
    std::to_array<PassParameter>({{"float32", PassParameter::Type::Flag, "false",
                                   "Only replace infinities, by 1e30, which is enough for float32."}});

constexpr MaskLimits kFloat32MaskLimits{std::numeric_limits<float>::max(), 1e30F, false, "a GPU"};
constexpr MaskLimits kFloat16MaskLimits{kGreatestFloat16, 30000, true, "a GPU"};

class ClampMasks final : public OperationPass {
public:
  ClampMasks()
      : OperationPass({"clamp-masks",
                       "Brings the constants of attention masks, such as -1e9, into the range of float16.",
                       Exactness::WithinRounding, kMaskParameters}) {}

  void callback(const Site<Instr>& site, const Operation& /*reader*/) const override {
    clampMaskOperands(site, site.context.arguments.flag("float32") ? kFloat32MaskLimits : kFloat16MaskLimits);
  }
};

}  // namespace

const Pass& clampMasks() { return instanceOf<ClampMasks>(); }

}  // namespace passlens::passes
