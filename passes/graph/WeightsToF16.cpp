// A float32 constant becomes a float16 one behind a Dequantize.
#include <algorithm>
#include <cmath>

#include "core/ir/Queries.h"
#include "passes/graph/Builder.h"
#include "passes/graph/NarrowWeights.h"

namespace passlens::passes {
namespace {

constexpr float kLargestHalf = 65504;

class WeightsToF16 final : public NarrowingPass {
public:
  WeightsToF16()
      : NarrowingPass({"weights-to-f16", "Stores float32 constants as float16, which halves them.", Exactness::Lossy,
                       kNarrowingParameters}) {}

  std::optional<TensorSpec> narrowSpec(const Site<Bag>& site, ObjectId /*object*/,
                                       const Tensor& weights) const override {
    const auto overflows = [](float value) { return std::isfinite(value) && std::abs(value) > kLargestHalf; };
    if (std::ranges::none_of(weights.as<float>(), overflows)) return TensorSpec{ElementType::Float16, weights.shape};
    site.decline("a value is too large for float16");
    return std::nullopt;
  }

  void substitute(Editor& editor, ObjectId weights, ObjectId narrow) const override {
    const Module& module = editor.module();
    Operation expand = operationOf(OpKind::Dequantize, {narrow});
    expand.outputs = {weights};
    const BagId bag = module[weights].bag;
    editor.set(bag, Bag{.size = module[weights].count(), .origins = module[bag].origins});
    editor.prepend(module.blocks().at(0), editor.addEval(expand));
  }
};

}  // namespace

const Pass& weightsToF16() { return instanceOf<WeightsToF16>(); }

}  // namespace passlens::passes
