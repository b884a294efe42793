// Converters leave some plain TensorFlow operators as Flex operators. Those without attributes become builtin ones.
#include <algorithm>

#include "core/ir/Casting.h"
#include "core/ir/Queries.h"
#include "core/ir/Verifier.h"
#include "core/ops/BuiltinOptions.h"
#include "core/ops/OperatorTable.h"
#include "core/support/Error.h"
#include "passes/Pass.h"

namespace passlens::passes {
namespace {

constexpr auto kEquivalents = std::to_array<std::pair<std::string_view, OpKind>>({
    {"FlexAdd", OpKind::Add},
    {"FlexAddV2", OpKind::Add},
    {"FlexSub", OpKind::Sub},
    {"FlexMul", OpKind::Mul},
    {"FlexRealDiv", OpKind::Div},
    {"FlexMaximum", OpKind::Maximum},
    {"FlexMinimum", OpKind::Minimum},
});

/// Turns the Eval into ReLU(x) + log(1 + d) with d = exp(-|x|), which cannot overflow. Adding 1 rounds away most of a
/// small d, which is all of the result for a negative x. So what it loses is added back, times the logarithm's slope.
void buildSoftplus(Editor& editor, InstrId instr, ObjectId x) {
  const Module& module = editor.module();
  const auto op = [&](OpKind kind, std::vector<Operand> operands) {
    return Operand{editor.add(Op{kind, defaultAttributes(kind), std::move(operands)})};
  };
  const auto load = [&](ObjectId object) { return op(OpKind::Load, {{.use = object}}); };
  const auto compute = [&](const Operand& tree, const char* name) {
    const ObjectId result = editor.addTemporary(module[x], module[x].name + name);
    editor.insertBefore(instr, editor.add(Instr{Eval{tree.part, {result}}}));
    return result;
  };
  const ObjectId one = editor.addConstant(makeTensor<float>(ElementType::Float32, {}, {1}), "one", ObjectKind::Tensor);
  const ObjectId decay = compute(op(OpKind::Exp, {op(OpKind::Neg, {op(OpKind::Abs, {load(x)})})}), "/decay");
  const ObjectId sum = compute(op(OpKind::Add, {load(decay), load(one)}), "/decay_plus_one");
  const Operand lost = op(OpKind::Sub, {load(decay), op(OpKind::Sub, {load(sum), load(one)})});
  const Operand logarithm = op(OpKind::Add, {op(OpKind::Log, {load(sum)}), op(OpKind::Div, {lost, load(sum)})});
  const OpId tree = op(OpKind::Add, {op(OpKind::ReLU, {load(x)}), logarithm}).part;
  const OpId old = cast<Eval>(module[instr]).root;
  editor.update(instr, [&](Instr& changed) { std::get<Eval>(changed.body).root = tree; });
  editor.destroyTree(old);
}

class FlexLowering final : public OperationPass {
public:
  FlexLowering()
      : OperationPass({"flex-lowering", "Turns float32 Flex arithmetic and Softplus into builtin operators.",
                       Exactness::WithinRounding},
                      {OpKind::Custom}) {}

  void callback(const Site<Instr>& site, const Operation& flex) const override {
    const std::string_view name = flex.attributes.text("custom_code");
    const auto* equivalent = std::ranges::find_if(kEquivalents, [&](const auto& entry) { return entry.first == name; });
    const bool softplus = name == "FlexSoftplus";
    if (equivalent == kEquivalents.end() && !softplus) return;
    const auto isFloat32 = [&](ObjectId object) { return object && site.module[object].type == ElementType::Float32; };
    if (flex.inputs.size() != (softplus ? 1 : 2) || flex.outputs.size() != 1 ||
        !std::ranges::all_of(flex.inputs, isFloat32) || !isFloat32(flex.outputs[0])) {
      return site.decline("its operands are not the usual float32 ones");
    }
    // The verifier lets only a custom operator read scratch memory.
    const auto isScratch = [&](ObjectId object) {
      const BagId bag = site.module[object].bag;
      return site.module[bag].role == BagRole::Temporary && !isInput(site.module, bag) &&
             updaters(site.module, bag).empty();
    };
    if (std::ranges::any_of(flex.inputs, isScratch)) return site.decline("nothing writes one of its operands");

    Change change = site.begin(fmt::format("builtin operators compute {} too", name));
    if (softplus) {
      buildSoftplus(change, site.id, flex.inputs[0]);
    } else {
      change.setOperation(site.id, {equivalent->second, {}, flex.inputs, flex.outputs});
    }
    // No shapes were checked while the operator was opaque.
    if (hasErrors(verifyEntities(site.module, std::array{EntityRef(site.id)})))
      return site.decline("its shapes do not fit");
    change.commit();
  }
};

}  // namespace

const Pass& flexLowering() { return instanceOf<FlexLowering>(); }

}  // namespace passlens::passes
