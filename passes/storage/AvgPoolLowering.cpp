// y = AvgPool2D{Static, pads}(x) becomes t = PadF{pads}(x); y = AvgPool2D{PaddingExcluded}(t).
#include "core/ops/Window.h"
#include "passes/storage/SettledShapes.h"
#include "passes/storage/Storage.h"

namespace passlens::passes {
namespace {

constexpr std::array kAverage{OpKind::AvgPool2D};

void lowerAverage(const Site<Instr>& site, SettledShapes& settled) {
  const Module& module = site.module;
  std::optional<Operation> pool = matchOneOf(site, kAverage);
  if (!pool || pool->attributes.text("divisor") != "Static") return;
  if (!settled.contains(module, pool->input(0)) || !settled.contains(module, pool->outputs[0]))
    return site.decline("its shapes are not settled");
  const Padding2D padding = sweepOf(callOf(module, *pool)).padding;
  const bool pads = padding != Padding2D{};

  Change change = site.begin(pads ? "the padding counts as zeros, which a PadF can add first"
                                  : "without padding, both divisors are the same");
  if (pads) {
    TensorSpec padded = module[pool->input(0)];
    padded.shape[1] += padding.top + padding.bottom;
    padded.shape[2] += padding.left + padding.right;
    const std::vector<std::int64_t> amounts{padding.top, padding.bottom, padding.left, padding.right};
    const Operation pad{
        OpKind::PadF, Attributes().with("pads", amounts), pool->inputs, {change.addTemporary(padded, "")}};
    change.insertBefore(site.id, change.addEval(pad));
    pool->inputs = pad.outputs;
    pool->attributes = pool->attributes.with("padding", Symbol{"EXPLICIT"}).with("pads", std::vector<std::int64_t>(4));
  }
  pool->attributes = pool->attributes.with("divisor", Symbol{"PaddingExcluded"});
  change.setOperation(site.id, *pool);
  change.commit();
}

class AvgPoolLowering final : public Pass {
public:
  AvgPoolLowering()
      : Pass({"avg-pool-lowering", "Turns an average that counts its padding into a PadF and one that does not.",
              Exactness::WithinRounding}) {}

  void run(PassContext& context) const override {
    SettledShapes settled(context);
    forEachInstr(context, [&](const Site<Instr>& site) { lowerAverage(site, settled); });
  }
};

}  // namespace

const Pass& avgPoolLowering() { return instanceOf<AvgPoolLowering>(); }

}  // namespace passlens::passes
