// y = Op(constants) becomes the constant y.
#include <algorithm>

#include "core/ir/Data.h"
#include "core/ir/Naming.h"
#include "core/support/Error.h"
#include "core/support/Text.h"
#include "passes/Pass.h"
#include "passes/graph/Dataflow.h"
#include "passes/graph/Folding.h"

namespace passlens::passes {
namespace {

constexpr std::uint64_t kMostGrowth = 1024;

class FoldConstants final : public OperationPass {
public:
  FoldConstants()
      : OperationPass({"fold-constants",
                       "Computes operators whose inputs are all constant, unless the model would grow.",
                       Exactness::WithinRounding}) {}

  void callback(const Site<Instr>& site, const Operation& operation) const override {
    const Module& module = site.module;
    const bool readsShape = operation.kind == OpKind::Shape || operation.kind == OpKind::Rank;
    const auto isKnown = [&](ObjectId input) { return !input || isConstant(module, input); };
    if ((!readsShape && !std::ranges::all_of(operation.inputs, isKnown)) || !isPure(module, site.id)) return;
    if (operation.kind == OpKind::Dequantize || operation.kind == OpKind::Densify) return;  // Lowering expands these.
    const OpCall call = callOf(module, operation);
    if (!hasConstantInputs(call)) {
      return site.decline(readsShape ? "the shape of its input is dynamic" : "an input is sparse or a strided view");
    }

    std::uint64_t freed = 0;
    for (const ObjectId input : operation.inputs) {
      if (isConstant(module, input) && !otherNeed(module, input)) freed += module[module[input].bag].data.size();
    }
    std::uint64_t added = 0;
    for (const TensorRef& output : call.outputs) added += byteSize(output.type, output.count()).value_or(0);
    if (added > freed + kMostGrowth) return site.decline("the model would grow by " + sizeText(added - freed));
    foldOperation(
        site, operation, call,
        fmt::format(fmt::runtime(readsShape ? "the input of {} has a static shape" : "all inputs of {} are constant"),
                    instrName(module, site.id)));
  }
};

}  // namespace

const Pass& foldConstants() { return instanceOf<FoldConstants>(); }

}  // namespace passlens::passes
