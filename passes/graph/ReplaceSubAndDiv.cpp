// x - c becomes x + (-c), and x / c becomes x * (1 / c), which every runtime does at least as fast.
#include <algorithm>
#include <cmath>

#include "core/ir/Casting.h"
#include "core/ir/Queries.h"
#include "passes/graph/Builder.h"

namespace passlens::passes {
namespace {

/// Whether a reader could turn an error in the last digit into a whole step, as in Floor(49 * (1 / 49.0)).
bool feedsAStep(const Module& module, ObjectId result) {
  using enum OpKind;
  constexpr std::array kSteps{Floor, Ceil,     Round,   Cast,      FloorDiv, FloorMod,     Equal,
                              Less,  NotEqual, Greater, LessEqual, Quantize, GreaterEqual, Bucketize};
  return std::ranges::any_of(consumers(module, result), [&](EntityRef load) {
    const Op* reader = module.find(up(module, load.as<Op>()));
    return reader && std::ranges::count(kSteps, reader->kind) > 0;
  });
}

class ReplaceSubAndDiv final : public OperationPass {
public:
  ReplaceSubAndDiv()
      : OperationPass(
            {"replace-sub-and-div", "Turns float32 subtraction of and division by a constant into Add and Mul.",
             Exactness::WithinRounding},
            {OpKind::Sub, OpKind::Div}) {}

  void callback(const Site<Instr>& site, const Operation& arithmetic) const override {
    const Module& module = site.module;
    const std::optional<Tensor> constant = floatConstant(module, arithmetic.input(1));
    if (!constant || hasOtherActivation(arithmetic)) return;
    if (constant->count() > 1 && otherNeed(module, arithmetic.input(1)))
      return site.decline("the constant is shared, and a copy would grow the model");
    const bool divides = arithmetic.kind == OpKind::Div;
    std::vector<float> values(constant->count());
    std::ranges::transform(constant->as<float>(), values.begin(), [&](float c) { return divides ? 1 / c : -c; });
    if (divides && !std::ranges::all_of(values, [](float inverse) { return std::isnormal(inverse); }))
      return site.decline("a divisor has no inverse in float32");
    if (divides && feedsAStep(module, arithmetic.outputs[0]))
      return site.decline("its result is rounded or compared, so the last digit matters");

    Change change = site.begin(divides ? "dividing by a constant is multiplying by its inverse"
                                       : "subtracting a constant is adding its negative");
    Builder builder(change, site.id);
    const ObjectId operand = builder.reals(values, constant->shape);
    builder.finish(operationOf(divides ? OpKind::Mul : OpKind::Add, {arithmetic.input(0), operand}),
                   arithmetic.activation);
    change.commit();
  }
};

}  // namespace

const Pass& replaceSubAndDiv() { return instanceOf<ReplaceSubAndDiv>(); }

}  // namespace passlens::passes
