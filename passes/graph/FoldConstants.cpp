// y = Op(constants) becomes the constant y.
#include <algorithm>

#include "core/ir/Data.h"
#include "core/ir/Naming.h"
#include "core/ops/OperatorTable.h"
#include "core/support/Error.h"
#include "core/support/Text.h"
#include "passes/Pass.h"
#include "passes/graph/ConstantEvaluation.h"
#include "passes/graph/Dataflow.h"

namespace passlens::passes {
namespace {

constexpr std::uint64_t kMostGrowth = 1024;
constexpr std::uint64_t kMostGrowthIfAllowed = 64'000'000;

constexpr auto kFoldParameters =
    std::to_array<PassParameter>({{"may_grow", PassParameter::Type::Flag, "false",
                                   "Also fold where the model grows, by up to 64 MB for each result."}});

/// The stored shapes of results are only hints, and may be far too small.
std::uint64_t resultBytes(const OpCall& call) try {
  const InferredShapes shapes = inferShapes(call);
  std::uint64_t bytes = 0;
  for (std::size_t slot = 0; slot < call.outputs.size(); ++slot) {
    const TensorRef& output = call.outputs[slot];
    bytes += byteSize(output.type, shapes ? elementCount((*shapes)[slot]) : output.count()).value_or(0);
  }
  return bytes;
} catch (const Error&) {
  return 0;  // Folding meets the same error, and gives it as its reason.
}

class FoldConstants final : public OperationPass {
public:
  FoldConstants()
      : OperationPass({"fold-constants",
                       "Computes operators whose inputs are all constant, unless the model would grow.",
                       Exactness::WithinRounding, kFoldParameters}) {}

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
    const std::uint64_t added = resultBytes(call);
    if (added > freed + (site.context.arguments.flag("may_grow") ? kMostGrowthIfAllowed : kMostGrowth)) {
      return site.decline(fmt::format("the model would grow by {}{}", sizeText(added - freed),
                                      added - freed > kMostGrowthIfAllowed ? "" : "; may_grow=true allows that"));
    }
    foldOperation(
        site, operation, call,
        fmt::format(fmt::runtime(readsShape ? "the input of {} has a static shape" : "all inputs of {} are constant"),
                    instrName(module, site.id)));
  }
};

}  // namespace

const Pass& foldConstants() { return instanceOf<FoldConstants>(); }

}  // namespace passlens::passes
