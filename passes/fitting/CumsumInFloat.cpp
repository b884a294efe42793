// Cumsum of integers becomes Cast(Cumsum(Cast(x))), because GPUs sum only floats. Models count positions in this way.
// The sums must be small: by proof, or else on the samples. Larger ones would be rounded.
#include <algorithm>

#include "core/support/Error.h"
#include "passes/Walks.h"
#include "passes/fitting/IntegerBounds.h"
#include "passes/graph/Builder.h"

namespace passlens::passes {
namespace {

/// Up to here float16 holds every integer, so the sums are exact in whichever precision the GPU runs.
constexpr std::int64_t kMostExactInFloat16 = 2048;

bool isSmallOnSamples(const Site<Instr>& site, ObjectId sums) try {
  if (!site.context.samples) return false;
  std::optional<bool> isSmall;
  const auto look = [&](std::size_t, const Location&, const TensorRef& value) {
    const auto fits = [](std::int64_t sum) { return sum >= -kMostExactInFloat16 && sum <= kMostExactInFloat16; };
    isSmall = isSmall.value_or(true) && std::ranges::all_of(value.integers(), fits);
  };
  site.context.samples->observe(site.context.model(), std::array{Location{site.module.id(), sums}}, look);
  return isSmall.value_or(false);
} catch (const Error&) {
  throwIfStopped(site.context.stop);
  return false;
}

class CumsumInFloat final : public Pass {
public:
  CumsumInFloat()
      : Pass({"cumsum-in-float", "Computes a Cumsum of small integers in floats.", Exactness::WithinRounding}) {}

  void run(PassContext& context) const override {
    for (const Module& module : context.model().modules()) {
      std::optional<IntegerBounds> bounds;
      forEachInstr(context, module, [&](const Site<Instr>& site) {
        std::optional<Operation> sum = matchOneOf(site, std::array{OpKind::Cumsum});
        if (!sum) return;
        const Object& result = module[sum->outputs[0]];
        if (!isInteger(result.type) || result.isQuantized()) return;
        if (!bounds) bounds.emplace(module);
        const bool isProven = (*bounds)[sum->outputs[0]].magnitude() <= kMostExactInFloat16;
        if (!isProven && !isSmallOnSamples(site, sum->outputs[0]))
          return site.decline("its sums may pass 2048, beyond which float16 does not hold every integer");

        Change change =
            site.begin(isProven ? "floats hold its sums exactly" : "floats hold its sums on the samples exactly");
        Builder builder(change, site.id);
        const TensorSpec real{ElementType::Float32, result.shape, nullptr, result.ranked};
        sum->inputs[0] = builder.emitAs(operationOf(OpKind::Cast, {sum->input(0)}), real);
        builder.finish(operationOf(OpKind::Cast, {builder.emitAs(*sum, real)}));
        change.commit();
      });
    }
  }
};

}  // namespace

const Pass& cumsumInFloat() { return instanceOf<CumsumInFloat>(); }

}  // namespace passlens::passes
