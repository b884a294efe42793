// y = Add(Mul(a, b), c) becomes t = Mul(a, b); y = Add(t, c), because a kernel runs one operator with its bias and
// activation. y = Load(x) becomes a Copy.
#include "core/ir/Casting.h"
#include "core/ir/ShapeTable.h"
#include "core/support/Error.h"
#include "passes/Walks.h"

namespace passlens::passes {
namespace {

class Splitter {
public:
  Splitter(Change& change, InstrId anchor) : change_(change), module_(change.module()), anchor_(anchor) {}

  /// The top of a tree as an operation, after computing what lies below it before the anchor.
  Operation flatten(OpId top) {
    const Fusion fusion = readFusion(module_, top);
    const Op& main = module_[fusion.main];
    Operation operation{main.kind, main.attributes, {}, {}, fusion.activation, main.intermediates};
    for (const Operand& operand : fusion.operands)
      operation.inputs.push_back(operand.part ? compute(operand.part) : operand.use);
    return operation;
  }

private:
  ObjectId compute(OpId inner) {
    const TensorSpec spec = ShapeTable(module_).specOf(inner);
    // A Requantize above an op says how that op's result is rounded.
    const Op& op = module_[inner];
    const bool rounds = op.kind == OpKind::Requantize && !isa<Load>(module_[cast<UnaryOp>(op).arg()]);
    Operation operation = flatten(rounds ? cast<UnaryOp>(op).arg() : inner);
    if (!spec.isQuantized() && operation.input(0) && module_[operation.input(0)].isQuantized()) {
      unsupported("a quantised op inside a tree needs a Requantize above it");
    }
    operation.outputs = {change_.addTemporary(spec, "")};
    change_.insertBefore(anchor_, change_.addEval(operation));
    return operation.outputs[0];
  }

  Change& change_;
  const Module& module_;
  InstrId anchor_;
};

void split(const Site<Instr>& site, const Eval& eval) {
  if (const auto load = safe_cast<Load>(&site.module[eval.root])) {
    Change change = site.begin("the tree only loads a value");
    change.update(site.id, [&](Instr& instr) { instr.body = Copy{load->object(), eval.results.at(0)}; });
    change.destroyTree(eval.root);
    change.commit();
  } else if (!matchOperation(site.module, site.id)) {
    Change change = site.begin("no kernel runs the whole tree");
    // The Eval's own result says how the op below a Requantize at the root is rounded.
    const Op& root = site.module[eval.root];
    Operation top =
        Splitter(change, site.id).flatten(root.kind == OpKind::Requantize ? cast<UnaryOp>(root).arg() : eval.root);
    top.outputs = eval.results;
    change.setOperation(site.id, top);
    change.commit();
  }
}

class TreeSplitting final : public Pass {
public:
  TreeSplitting()
      : Pass({"tree-splitting", "Gives each operator of a deeper tree an Eval of its own.", Exactness::Exact}) {}

  void run(PassContext& context) const override {
    forEachInstr(context, [](const Site<Instr>& site) {
      if (const auto* eval = safe_cast<Eval>(&site.module[site.id])) split(site, *eval);
    });
  }
};

}  // namespace

const Pass& treeSplitting() { return instanceOf<TreeSplitting>(); }

}  // namespace passlens::passes
