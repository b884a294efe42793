// x - c becomes x + (-c), and x / c becomes x * (1 / c), which every runtime does at least as fast.
#include <algorithm>
#include <cmath>

#include "core/ir/Casting.h"
#include "core/ir/Queries.h"
#include "core/ops/OperatorTable.h"
#include "passes/Walks.h"
#include "passes/graph/Builder.h"

namespace passlens::passes {
namespace {

bool isStep(OpKind kind) {
  using enum OpKind;
  constexpr std::array kSteps{Floor,    Ceil,    Round,     Cast,         FloorDiv, FloorMod,  Equal, Less,
                              NotEqual, Greater, LessEqual, GreaterEqual, Quantize, Bucketize, Range};
  return std::ranges::count(kSteps, kind) > 0 || infoOf(kind).category == OpCategory::Control;
}

/// By bag: whether an error in its last digit could become a whole step, as in Floor(Reshape(41 * (1 / 41.0))). The
/// trail ends at a convolution or product, whose sums are not exact anyway. Another subgraph may do anything.
std::vector<bool> bagsThatFeedSteps(const Module& module) {
  std::vector<bool> feeds(module.idLimit<Bag>());
  for (const OutputId output : module.outputs()) feeds[module[output].bag.value] = module.id() != ModuleId{0};
  const std::vector<InstrId> program = module.program();
  for (auto instr = program.rbegin(); instr != program.rend(); ++instr) {
    bool matters =
        std::ranges::any_of(bagsWritten(module, *instr), [&](BagId bag) -> bool { return feeds[bag.value]; });
    if (const auto* eval = safe_cast<Eval>(&module[*instr])) {
      matters = (matters && !infoOf(module[mainOp(module, *eval)].kind).costRule) ||
                std::ranges::any_of(subtree(module, eval->root), [&](OpId op) { return isStep(module[op].kind); });
    }
    if (!matters) continue;
    for (const BagId bag : bagsRead(module, *instr)) feeds[bag.value] = true;
  }
  return feeds;
}

/// `feedsSteps` is worked out when the first division needs it.
void replace(const Site<Instr>& site, std::vector<bool>& feedsSteps) {
  const Module& module = site.module;
  const std::optional<Operation> arithmetic = matchOneOf(site, std::array{OpKind::Sub, OpKind::Div});
  const std::optional<Tensor> constant = arithmetic ? floatConstant(module, arithmetic->input(1)) : std::nullopt;
  if (!constant || hasOtherActivation(*arithmetic)) return;
  if (constant->count() > 1 && otherNeed(module, arithmetic->input(1)))
    return site.decline("the constant is shared, and a copy would grow the model");

  const bool divides = arithmetic->kind == OpKind::Div;
  std::vector<float> values(constant->count());
  std::ranges::transform(constant->as<float>(), values.begin(), [&](float c) { return divides ? 1 / c : -c; });
  if (divides) {
    if (!std::ranges::all_of(values, [](float inverse) { return std::isnormal(inverse); }))
      return site.decline("a divisor has no inverse in float32");
    if (feedsSteps.empty()) feedsSteps = bagsThatFeedSteps(module);
    if (feedsSteps[module[arithmetic->outputs[0]].bag.value])
      return site.decline("its result may be rounded or compared, so the last digit matters");
  }

  Change change = site.begin(divides ? "dividing by a constant is multiplying by its inverse"
                                     : "subtracting a constant is adding its negative");
  Builder builder(change, site.id);
  const ObjectId operand = builder.reals(values, constant->shape);
  builder.finish(operationOf(divides ? OpKind::Mul : OpKind::Add, {arithmetic->input(0), operand}),
                 arithmetic->activation);
  change.commit();
}

class ReplaceSubAndDiv final : public Pass {
public:
  ReplaceSubAndDiv()
      : Pass({"replace-sub-and-div", "Turns float32 subtraction of and division by a constant into Add and Mul.",
              Exactness::WithinRounding}) {}

  void run(PassContext& context) const override {
    for (const Module& module : context.model().modules()) {
      std::vector<bool> feedsSteps;
      forEachInstr(context, module, [&](const Site<Instr>& site) { replace(site, feedsSteps); });
    }
  }
};

}  // namespace

const Pass& replaceSubAndDiv() { return instanceOf<ReplaceSubAndDiv>(); }

}  // namespace passlens::passes
