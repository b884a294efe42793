// No integer grid holds both attention scores and a mask of -1e9. This gives masks the least size that still hides the
// largest score of the samples, with room to spare.
#include "passes/Walks.h"
#include "passes/fitting/Masks.h"
#include "passes/quantize/Calculator.h"
#include "passes/quantize/Memo.h"

namespace passlens::passes::quantize {
namespace {

/// Older models mask with -10000.
constexpr float kLargestScore = 2000;
/// A score that lies so far below another has no weight beside it.
constexpr float kHiddenDistance = 16;

struct SeenScores {
  float peak = 0;
  bool hasHiddenRow = false;
};

SeenScores observeScores(const PassContext& context, const std::vector<Location>& scores) {
  SeenScores seen;
  context.samples->observe(context.model(), scores, [&](std::size_t, const Location&, const TensorRef& value) {
    if (value.count() == 0) return;
    const MatrixView rows(value.data<float>(), value.count() / value.dim(-1), value.dim(-1));
    seen.peak = std::max(seen.peak, (rows.abs() < kLargestScore).select(rows.abs(), 0).maxCoeff());
    seen.hasHiddenRow |= (rows.rowwise().maxCoeff() < -kLargestScore).any();
  });
  return seen;
}

class ShrinkMasks final : public Pass {
public:
  ShrinkMasks()
      : Pass({"shrink-masks",
              "Clamps attention masks to just beyond the samples' scores, so that integers can hold both.",
              Exactness::Lossy}) {}

  void run(PassContext& context) const override {
    std::vector<Location> scores;
    forEachInstr(context, [&](const Site<Instr>& site) {
      for (const InstrId softmax : softmaxesMaskedBy(site.module, site.id, kLargestScore))
        scores.push_back({site.module.id(), matchOperation(site.module, softmax)->input(0)});
    });
    if (scores.empty() || !context.samples) return;
    const auto seen = SampleMemo::recall<SeenScores>(
        context, id(), [&] { return std::make_shared<SeenScores>(observeScores(context, scores)); });
    // Half of it is the floor of a hidden row, which must lie below all scores too.
    const float size = std::min(std::ceil(2 * (1.25F * seen->peak + kHiddenDistance)), kLargestScore);
    forEachInstr(context, [&](const Site<Instr>& site) {
      clampMaskOperands(site, {kLargestScore, size, seen->hasHiddenRow, "integers"});
    });
  }
};

}  // namespace
}  // namespace passlens::passes::quantize

namespace passlens::passes {

const Pass& shrinkMasks() { return instanceOf<quantize::ShrinkMasks>(); }

}  // namespace passlens::passes
